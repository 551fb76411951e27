/* Makes SUBJECT a library for compare.c. CALL is the statements that call its function. */
#include SUBJECT

#include "call.h"

void call(const number *in, struct effects *out) {
    *out = (struct effects){0};
    int *array = out->cells + MARGIN;
    for (int i = 0; i < MARGIN; i++) array[-1 - i] = array[LENGTH + i] = i % 2 ? 2000 + i : -2000 - i;
    for (int i = 0; i < LENGTH; i++) array[i] = in[i];
    CALL;
    if (out->result != out->result) out->result = __builtin_nan("");
}
