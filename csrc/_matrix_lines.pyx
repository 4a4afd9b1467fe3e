"""The lines of a matrix in its commonest form, read straight into rows.

General readers build each column by itself and take five times as long. They get every block that
has anything but plain numbers and labels, so this kernel needs no messages.
"""

import numpy as np

from libc.math cimport NAN, pow
from libc.stdint cimport int32_t, uint64_t

cdef enum:
    MOST_DIGITS = 19  # that fit 64 bits

cdef double POWERS[MOST_DIGITS + 1]
POWERS[:] = [10.0 ** -power for power in range(MOST_DIGITS + 1)]


cdef inline bint is_digit(unsigned char character) noexcept nogil:
    return <unsigned char>(character - c'0') < 10


cdef inline const unsigned char* read_number(const unsigned char* at, float* out) noexcept nogil:
    # Returns the place after the number, or after "NA" or "NaN"; NULL for anything else.
    cdef const unsigned char* cell = at
    cdef bint negative = at[0] == c'-'
    cdef uint64_t digits = 0
    cdef Py_ssize_t n_digits, n_decimals = 0
    cdef double value, exponent = 0, sign = 1
    at += negative
    cdef const unsigned char* start = at
    while is_digit(at[0]):
        digits, at = 10 * digits + (at[0] - c'0'), at + 1
    n_digits = at - start
    if at[0] == c'.':
        at += 1
        start = at
        while is_digit(at[0]):
            digits, at = 10 * digits + (at[0] - c'0'), at + 1
        n_decimals = at - start
    if n_digits + n_decimals == 0:
        out[0] = NAN
        if at != cell or at[0] != c'N':
            return at if at == cell else NULL
        return at + 2 if at[1] == c'A' else at + 3 if at[1] == c'a' and at[2] == c'N' else NULL
    if n_digits + n_decimals > MOST_DIGITS:
        return read_long_number(cell, at, out)
    value = digits * POWERS[n_decimals]
    if at[0] | 32 == c'e':
        sign = -1 if at[1] == c'-' else 1
        at += 2 if at[1] == c'-' or at[1] == c'+' else 1
        if not is_digit(at[0]):
            return NULL
        while is_digit(at[0]):
            exponent, at = 10 * exponent + (at[0] - c'0'), at + 1
        if exponent > 38:
            return NULL
        value *= pow(10, sign * exponent)
    out[0] = -value if negative else value
    return at


cdef const unsigned char* read_long_number(
    const unsigned char* at, const unsigned char* end, float* out
) noexcept nogil:
    # Such as 0.0012345678901234567890, whose digits are summed in floating point.
    cdef double value = 0, divisor = -1 if at[0] == c'-' else 1
    cdef bint is_decimal = False
    while at < end:
        if is_digit(at[0]):
            value, divisor = 10 * value + (at[0] - c'0'), divisor * (10 if is_decimal else 1)
        is_decimal, at = is_decimal or at[0] == c'.', at + 1
    out[0] = value / divisor
    return end if -1e38 < out[0] < 1e38 and -1e300 < divisor < 1e300 else NULL


def count_lines(bytes text):
    cdef const unsigned char* characters = text
    cdef Py_ssize_t i, start, size = len(text), count = 0
    cdef unsigned char some
    with nogil:
        for start in range(0, size, 224):
            some = 0
            for i in range(start, min(start + 224, size)):
                some += characters[i] == c'\n'
            count += some
    return count


def parse(bytes text, unsigned char separator, Py_ssize_t width):
    """Lines that each have a label and ``width`` numbers, and end in a line feed.

    Returns where each label starts and ends, and lines × numbers. None if a line has another form.
    """
    cdef Py_ssize_t row, column, n_rows = count_lines(text)
    if n_rows * width > len(text) or not text.endswith(b"\n"):
        return None
    spans, values = np.empty(2 * n_rows, np.int32), np.empty((n_rows, width), np.float32)
    cdef int32_t[::1] span = spans
    cdef float[:, ::1] out = values
    cdef const unsigned char* origin = text
    cdef const unsigned char* at = origin
    cdef bint quoted
    with nogil:
        for row in range(n_rows):
            quoted = at[0] == c'"'
            if at[0] == c'#':
                at = NULL
                break
            at += quoted
            span[2 * row] = at - origin
            while at[0] != separator and at[0] != c'"' and at[0] != c'\n':
                at += 1
            span[2 * row + 1] = at - origin
            at = at + quoted if (at[0] == c'"') == quoted else NULL
            for column in range(width):
                if at == NULL or at[0] != separator:
                    at = NULL
                    break
                at = read_number(at + 1, &out[row, column])
            if at == NULL or at[0] != c'\n':
                at = NULL
                break
            at += 1
    return None if at == NULL else (spans, values)
