/* What compare.c and call.c share. */

enum { INPUTS = 8, LENGTH = 6, MARGIN = 8 };

/* Holds each long and each double exactly. */
typedef long double number;

/* It has no padding, so that it can be compared as bytes. */
struct effects {
    double result;
    long written[3];
    /* The array, between margins that show a write past its ends. */
    int cells[MARGIN + LENGTH + MARGIN];
};

typedef void call_function(const number *in, struct effects *out);
