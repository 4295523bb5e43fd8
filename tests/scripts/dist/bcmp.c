/* Rust compares slices with bcmp. Zig's goes a byte at a time, which slows a stream by a tenth. */
#include <stddef.h>

int bcmp(const void *left, const void *right, size_t length) {
    const unsigned char *a = left, *b = right;
    size_t at = 0;
    for (; length - at >= sizeof(size_t); at += sizeof(size_t)) {
        size_t x, y;
        __builtin_memcpy(&x, a + at, sizeof x);
        __builtin_memcpy(&y, b + at, sizeof y);
        if (x != y) return 1;
    }
    for (; at < length; at++) {
        if (a[at] != b[at]) return 1;
    }
    return 0;
}
