// The predefined operators on the number types that Go lacks. Elements are packed, so they may be unaligned.

#include <stddef.h>
#include <string.h>

// These mirror cType in arithmetic.go, and the low bytes of the operators' handles.
enum { LONG_DOUBLE, LONG_DOUBLE_COMPLEX, LONG_DOUBLE_INT, REAL16, COMPLEX32, INTEGER16 };
enum { MAX = 1, MIN, SUM, PROD, MINLOC = 11 };

typedef struct __attribute__((packed)) {
	long double value;
	int index;
} pair;

#define EACH(type, result)                                                                                             \
	for (size_t at = 0; at < size; at += sizeof(type)) {                                                               \
		type x, y;                                                                                                     \
		memcpy(&x, a + at, sizeof x);                                                                                  \
		memcpy(&y, b + at, sizeof y);                                                                                  \
		x = result;                                                                                                    \
		memcpy(dst + at, &x, sizeof x);                                                                                \
	}                                                                                                                  \
	break

#define COMPLEX (op == SUM ? x + y : x * y)
#define REAL (op == MAX ? (y > x ? y : x) : op == MIN ? (y < x ? y : x) : COMPLEX)
#define LOC ((x.value == y.value ? y.index < x.index : (y.value < x.value) == (op == MINLOC)) ? y : x)

static void combine(int type, int op, char *dst, char *a, char *b, size_t size) {
	switch (type) {
	case LONG_DOUBLE: EACH(long double, REAL);
	case LONG_DOUBLE_COMPLEX: EACH(long double _Complex, COMPLEX);
	case LONG_DOUBLE_INT: EACH(pair, LOC);
	case REAL16: EACH(_Float128, REAL);
	case COMPLEX32: EACH(_Float128 _Complex, COMPLEX);
	case INTEGER16: EACH(__int128, REAL);
	}
}
