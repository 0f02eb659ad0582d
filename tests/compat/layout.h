/* What a release's layout.c and runtime.c assert of today's headers. Offsets are those of 64-bit
 * Linux. */
#ifndef TESTS_COMPAT_LAYOUT_H
#define TESTS_COMPAT_LAYOUT_H

#include <onncc/onncc.h>

#define HAS_TYPE(thing, ...) \
    __builtin_types_compatible_p(__typeof__(thing), __typeof__(__VA_ARGS__))

#define FIXED(type, bytes) _Static_assert(sizeof(type) == (bytes), #type " has changed its size")
#define GROWS(type, bytes) _Static_assert(sizeof(type) >= (bytes), #type " has shrunk")
#define FIELD(type, name, offset, ...)                                                           \
    _Static_assert(offsetof(type, name) == (offset) && HAS_TYPE(((type *)0)->name, __VA_ARGS__), \
                   #type "." #name " has moved, or changed its type")
/* A field in the padding after the last would not change the size, and so could not be told of. */
#define LAST(type, name, bytes)                                                 \
    _Static_assert(offsetof(type, name) + sizeof(((type *)0)->name) == (bytes), \
                   #type " ends in padding")
#define MEMBER(type, name, ...)                              \
    _Static_assert(HAS_TYPE(((type *)0)->name, __VA_ARGS__), \
                   #type "." #name " has changed its type")
#define EXISTS(number) _Static_assert(sizeof(+(number)), #number)
#define VALUE(name, number) _Static_assert((name) == (number), #name " has changed its value")
#define FUNCTION(name, ...) \
    _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name " has changed its type")

#endif
