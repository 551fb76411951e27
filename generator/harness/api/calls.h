/* Makes the calls of one test, and notes what each has done. */

enum { EXTRAS = MAX_ARGUMENTS, LONGEST_NOTED = 0x4000 };
/* A variadic call is made so far down the stack, so that its frames outlast the look at them. */
enum { GAP = 2048, VARIADIC_FRAMES = 4096 };

void pathlode_thrown(const char *type) {
    state->has_thrown = 1;
    note(THROWN, RESULT, 0, type, strlen(type));
}

void pathlode_string(const char *data, u64 size) {
    note(STRING, RESULT, 0, data, smaller(size, LONGEST_NOTED));
}

__attribute__((noinline)) void pathlode_stop(void) {
    __asm__ volatile("");
}

static u64 hash(const struct buffer *buffer) {
    u64 sum = 0;
    for (u64 at = 0; at < buffer->size; at++) sum = sum * 1000003 + ((u8 *)buffer->start)[at];
    return sum;
}

static u64 place(const void *data, u64 length, u64 size, u64 flags, u64 position) {
    if (state->buffer_count == MAX_BUFFERS || size > BUFFER_BYTES || length > size) end_run(REJECTED);
    u64 index = state->buffer_count++;
    u64 offset = index * BUFFER_STRIDE + (shared->order.guard == GUARD_BEFORE ? 0 : BUFFER_BYTES - size);
    memset((u8 *)mempcpy((void *)(BUFFERS + offset), data, length), 0, size - length);
    struct buffer *buffer = &state->buffers[index];
    *buffer = (struct buffer){(flags & WRITABLE ? BUFFERS : CONSTANTS) + offset, size, flags, 0, data, length};
    if (shared->order.observes && flags & WRITABLE) buffer->hash = hash(buffer);
    shared->buffers[index][0] = state->call << 8 | position;
    return shared->buffers[index][1] = buffer->start;
}

/* The strings lie one after another, each with its NUL. The array ends in a null pointer. */
static u64 place_strings(const char *data, u64 length, u64 position) {
    u64 pointers[MAX_BUFFERS], count = 0;
    for (const char *it = data; it < data + length; it += strlen(it) + 1)
        pointers[count++] = place(it, strlen(it), strlen(it) + 1, 0, position);
    pointers[count++] = 0;
    u64 array = own_block(count * sizeof *pointers);
    return (u64)memcpy((void *)array, pointers, count * sizeof *pointers);
}

static struct argument prepare(const struct given *given, u64 position) {
    const char *data = (const char *)(given + 1);
    u64 flags = given->yield.flags, value = given->value;
    switch (given->tag) {
    case OBJECT: return (struct argument){state->slots[value].pointer + given->size, 0};
    case FRESH: return (struct argument){(u64)memset((void *)own_block(given->size), 0, given->size), 0};
    case CELL: value = place(&given->value, smaller(given->size, 8), given->size, WRITABLE, position);
        state->buffers[state->buffer_count - 1].flags = 0;
        return (struct argument){value, 0};
    case NUMBER: return (struct argument){value, 0};
    }
    if (flags & AS_FILE) return (struct argument){(u64)pathlode_file(data, value), 0};
    if (flags & AS_DESCRIPTOR) return (struct argument){pathlode_descriptor(data, value), 0};
    if (flags & AS_STRINGS) return (struct argument){place_strings(data, value, position), 0};
    u64 start = place(data, value, given->size, flags, position);
    if (!(flags & AS_FEED)) return (struct argument){start, given->yield.slot};
    pathlode_feed((const char *)start, value);
    return (struct argument){given->yield.slot, 0};
}

static struct slot *object_of(const struct given *given) {
    return given->tag == OBJECT ? &state->slots[given->value] : 0;
}

static int is_part_of_another(const struct given **all, u64 count, u64 index) {
    for (u64 other = 0; other < count; other++)
        if (other != index && object_of(all[other]) && leads_to(object_of(all[other]), object_of(all[index]))) return 1;
    return 0;
}

/* Whether the test has each object, and may give away those that the call takes or frees. */
static int may_call(const struct given **all, u64 count) {
    int has_holders = 0;
    for (u64 index = 0; index < count; index++)
        if (all[index]->tag == OBJECT && (all[index]->value >= state->slot_count || !is_alive(object_of(all[index]))))
            return 0;
    for (u64 index = 0; index < count; index++) {
        const struct slot *slot = object_of(all[index]);
        u64 flags = all[index]->yield.flags;
        if (!slot || !(flags & (TAKES | FREES))) continue;
        if (!has_holders++) find_holders();
        if (flags & FREES && slot->block && slot->releaser == NONE) return 0;
        if (is_held(slot) && (flags & TAKES || !is_part_of_another(all, count, index))) return 0;
        for (u64 other = 0; other < count; other++) {
            const struct slot *it = other != index ? object_of(all[other]) : 0;
            if (it && (it->pointer == slot->pointer || (flags & TAKES && leads_to(slot, it)))) return 0;
        }
    }
    return 1;
}

/* A string that has no end within its block or buffer is only a pointer. */
static void note_text(u64 position, u64 pointer) {
    const struct block *block = block_at(pointer);
    u64 buffer = buffer_at(pointer), room = LONGEST_NOTED;
    if (block) room = block->is_freed ? 0 : block->start + block->size - pointer;
    if (buffer != NONE) room = state->buffers[buffer].start + state->buffers[buffer].size - pointer;
    u64 length = strnlen((const char *)pointer, room = smaller(room, LONGEST_NOTED));
    if (length < room) note(STRING, position, 0, (const void *)pointer, length);
}

static void collect(const struct yield *yield, u64 position, u64 value) {
    if (yield->output == NOTHING) return;
    if (yield->output == SCALAR) return note(VALUE, position, value, 0, 0);
    const struct slot *same = keep(yield, position, value);
    if (yield->output == STORED) return;
    note(ADDRESS_OF, position, same ? 2 + same->name : value != 0, 0, 0);
    if (!value || !shared->order.observes || yield->slot >= MAX_SLOTS) return;
    if (yield->output == TEXT) note_text(position, value);
    find_holders();
    if (is_holder(&state->slots[yield->slot]) && !is_held(&state->slots[yield->slot])) note(OWNED, position, 0, 0, 0);
}

static void note_writes(void) {
    for (u64 index = 0; index < state->buffer_count; index++) {
        struct buffer *it = &state->buffers[index];
        u64 now = it->flags & WRITABLE ? hash(it) : it->hash, end = it->size;
        if (now == it->hash) continue;
        it->hash = now;
        while (end > it->initial_size && !((u8 *)it->start)[end - 1]) end--;
        note(WRITTEN, shared->buffers[index][0], 0, (const void *)it->start, smaller(end, LONGEST_NOTED));
    }
}

static __attribute__((noinline)) u64 call_far_down(const struct step *step, struct argument *arguments, u64 storage, u64 *top) {
    u8 *gap = __builtin_alloca(GAP + (step->count & 1) * 16);
    *top = (u64)gap & -8ul;
    for (volatile u64 *at = (u64 *)(*top - VARIADIC_FRAMES); at < (u64 *)*top; at++) *at = 0;
    u64 result = pathlode_call(step->operation, arguments, (void *)storage);
    __asm__ volatile("" : : "r"(gap) : "memory");
    return result;
}

/* A call that fetches more arguments than it has is no test. Its va_lists still lie on the stack. */
static void count_extras(u64 top, u64 words, u64 reals) {
    long used_words = 0, used_reals = 0;
    for (const u64 *list = (u64 *)(top - VARIADIC_FRAMES); list + 3 < (u64 *)top; list++) {
        long general = (unsigned)list[0], floating = list[0] >> 32;
        if (general > 48 || general % 8 || floating < 48 || floating > 176 || floating % 16) continue;
        if (top - list[2] > VARIADIC_FRAMES || list[1] % 8) continue;
        if (general == 48 && list[1] - top < 1 << 20) end_run(REJECTED);
        if (top - list[1] > VARIADIC_FRAMES) continue;
        for (long left = -64; left <= EXTRA_WORDS; left++) {
            if (((const u64 *)list[1])[left] != SENTINEL) continue;
            long used = EXTRA_WORDS - left - (48 - general) / 8;
            if (used > used_words) used_words = used;
            if ((floating - 48) / 16 > used_reals) used_reals = (floating - 48) / 16;
        }
    }
    if (used_words > (long)words || used_reals > (long)reals) end_run(REJECTED);
    note(EXTRAS_USED, used_words, used_reals, 0, 0);
}

/* Gives the positions of the objects that are the test's own. */
static u64 own_arguments(const struct given **all, u64 count) {
    u64 own = 0;
    find_holders();
    for (u64 index = 0; index < count; index++) {
        const struct slot *slot = object_of(all[index]);
        if (slot && is_holder(slot) && !slot->block->is_ours && !is_held(slot)) own |= 1ul << index;
    }
    return own;
}

static void note_owners(const struct given **all, u64 count, u64 were_own) {
    find_holders();
    for (u64 index = 0; index < count; index++) {
        const struct slot *slot = object_of(all[index]);
        if (slot && slot->block && slot->block->is_freed) note(FREED, index, 0, 0, 0);
        else if (index && were_own >> index & 1 && is_part_of_another(all, count, index)) note(ATTACHED, index, 0, 0, 0);
    }
}

/* Gives the next step. */
static const struct step *make_call(const struct step *step) {
    const struct given *all[MAX_ARGUMENTS], *next = (const struct given *)(step + 1);
    struct argument arguments[EXTRAS + EXTRA_WORDS + EXTRA_REALS] = {0};
    u64 count = step->count, words = 0, reals = 0, result, top;
    for (u64 index = 0; index < count; index++) {
        all[index] = next++;
        if (all[index]->tag == BYTES) next = (const void *)((const u8 *)next + ((all[index]->value + 7) & -8ul));
    }
    if (!may_call(all, count)) return (const struct step *)next;
    note(CALLED, RESULT, 0, 0, 0);
    u64 were_own = shared->order.observes ? own_arguments(all, count) : 0;
    for (u64 index = 0; index < count; index++) {
        u64 flags = all[index]->yield.flags;
        arguments[index] = prepare(all[index], index);
        if (flags & EXTRA_WORD) arguments[EXTRAS + words++] = arguments[index];
        if (flags & EXTRA_REAL) arguments[EXTRAS + EXTRA_WORDS + reals++] = arguments[index];
    }
    u64 storage = step->yield.output == STORED ? own_block(step->size) : 0;
    if (shared->setup.stop_at == state->call) pathlode_stop();
    state->failing = step->failing;
    if (step->yield.flags & VARIADIC) {
        result = call_far_down(step, arguments, storage, &top);
        count_extras(top, words, reals);
    } else {
        result = pathlode_call(step->operation, arguments, (void *)storage);
    }
    if (state->failing) end_run(REJECTED);
    if (shared->order.observes) note_owners(all, count, were_own);
    for (u64 index = 0; index < count; index++) {
        const struct given *it = all[index];
        struct slot *slot = object_of(it);
        u64 value = arguments[index].value;
        if (slot && it->yield.flags & TAKES) slot->is_given = 1;
        if (slot && slot->releaser == step->operation) slot->is_live = 0;
        if (it->tag == CELL) value = 0, memcpy(&value, (void *)arguments[index].value, smaller(it->size, 8));
        if ((it->tag == CELL || it->tag == FRESH) && !state->has_thrown) collect(&it->yield, index, value);
    }
    if (!state->has_thrown) collect(&step->yield, RESULT, storage ?: result);
    state->has_thrown = 0;
    if (shared->order.observes) note_writes();
    return (const struct step *)next;
}

static void note_file(void) {
    static u8 *const spare = (u8 *)(BUFFERS + (MAX_BUFFERS - 1) * BUFFER_STRIDE);
    fflush(0);
    int file = syscall(SYS_open, pathlode_file_name, O_RDONLY);
    long size = file < 0 ? -1 : read(file, spare, LONGEST_NOTED);
    if (size >= 0 && size < LONGEST_NOTED) note(FILE_LEFT, RESULT, 0, spare, size);
}

static void run_test(const struct run *run) {
    const struct step *step = (const struct step *)(run + 1);
    state->newest_first = run->newest_first;
    for (state->call = 0; state->call < run->count; state->call++) step = make_call(step);
    u64 size;
    const char *log = pathlode_log(&size);
    if (size) note(LOG, RESULT, 0, log, size);
    clean_up();
    if (shared->order.observes && state->has_files) note_file();
    check_leaks();
}
