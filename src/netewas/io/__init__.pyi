from .pathways import Pathways as Pathways
from .pathways import read_pathways as read_pathways
from .storage import open_memmap as open_memmap
from .table import read_table as read_table
