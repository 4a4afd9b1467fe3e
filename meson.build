project(
  'netewas',
  'c', 'cython',
  license: 'MIT',
  meson_version: '>=1.3',
  # Strict C11 would keep gcc from fusing multiplications and additions. MSVC has only that.
  default_options: ['buildtype=release', 'c_std=gnu11,c11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/netewas',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)
subdir('csrc')
