/* Who owns an object, from where the pointers to it are. One that no other object of the test leads
 * to, and no global of the library, is the test's to give away or to release. */

#define GLOBALS ((slot_set)1 << MAX_SLOTS)

static slot_set bit(const struct slot *slot) {
    return (slot_set)1 << (slot - state->slots);
}

/* A class that keeps its own pool never calls free, but its destructor changes the vtable pointer. */
static int is_alive(const struct slot *slot) {
    if (!slot->is_live || (slot->block && slot->block->is_freed)) return 0;
    return !(slot->flags & POLYMORPHIC) || *(u64 *)slot->pointer == slot->first_word;
}

static int is_holder(const struct slot *slot) {
    return is_alive(slot) && slot->block && (slot->releaser != NONE || slot->flags & SCOPED);
}

/* Marks the blocks that some memory leads to. */
static void mark(u64 start, u64 size, slot_set holder) {
    u64 count = 0;
    for (;;) {
        for (u64 at = start; at + sizeof(u64) <= start + size; at += sizeof(u64)) {
            u64 word;
            memcpy(&word, (void *)at, sizeof word);
            if (word - GUARDED_HEAP >= PLAIN_HEAP + HEAP_BYTES - GUARDED_HEAP) continue;
            struct block *block = block_at(word);
            if (!block || block->is_freed || block->holders & holder) continue;
            block->holders |= holder;
            state->pending[count++] = block;
        }
        if (!count) return;
        const struct block *next = state->pending[--count];
        start = next->start, size = smaller(next->size, SCANNED_BYTES);
    }
}

static void mark_from_globals(int with_system) {
    for (u64 index = 0; index < state->block_count; index++) state->blocks[index].holders = 0;
    for (const struct region *it = state->regions; it < state->regions + state->region_count; it++)
        if (with_system || !it->is_system) mark(it->start, it->size, GLOBALS);
}

static void find_holders(void) {
    mark_from_globals(0);
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (is_holder(slot)) mark(slot->block->start, smaller(slot->block->size, SCANNED_BYTES), bit(slot));
}

static int leads_to(const struct slot *from, const struct slot *to) {
    return to->block && to->block->holders & bit(from);
}

/* Which of two objects that lead to each other is released first. */
static int goes_first(const struct slot *slot, const struct slot *other) {
    if (other->flags & SCOPED) return state->newest_first;
    if (slot->is_given != other->is_given) return other->is_given;
    return (slot > other) == state->newest_first;
}

static int is_held(const struct slot *slot) {
    if (!slot->block) return 0;
    if (slot->block->holders & GLOBALS && !slot->block->is_ours) return 1;
    for (const struct slot *other = state->slots; other < state->slots + state->slot_count; other++) {
        if (other == slot || !is_holder(other)) continue;
        if (other->block == slot->block) {
            if (other < slot) return 1;
        } else if (leads_to(other, slot) && !(leads_to(slot, other) && goes_first(slot, other))) {
            return 1;
        }
    }
    return 0;
}

/* Keeps what a call has yielded. Gives the earlier slot that has the same pointer, if one has. */
static struct slot *keep(const struct yield *yield, u64 position, u64 pointer) {
    if (!pointer || yield->slot >= MAX_SLOTS) return 0;
    struct slot *slot = &state->slots[yield->slot], *same = state->slots;
    struct block *block = block_at(pointer);
    int is_stored = yield->output == STORED;
    int is_whole = block && block->is_ours == is_stored && (block->start == pointer || block->call == state->call);
    while (state->slot_count <= yield->slot) state->slots[state->slot_count++].is_live = 0;
    while (same < slot && !(is_alive(same) && same->pointer == pointer)) same++;
    *slot = (struct slot){
        .pointer = pointer,
        .releaser = is_whole ? yield->releaser : NONE,
        .flags = yield->flags & (POLYMORPHIC | SCOPED | INITIALISED),
        .first_word = yield->flags & POLYMORPHIC ? *(u64 *)pointer : 0,
        .name = state->call << 8 | position,
        .block = block,
        .is_live = 1,
    };
    return same < slot ? same : 0;
}

static void release(struct slot *slot) {
    struct argument arguments[MAX_ARGUMENTS] = {{slot->pointer, 0}};
    slot->is_live = 0;
    if (slot->releaser == NONE) return;
    if (!(slot->flags & SCOPED)) note(RELEASED, slot->name, slot->releaser, 0, 0);
    pathlode_call(slot->releaser, arguments, 0);
    if (state->has_thrown) end_run(REJECTED);
}

/* A struct that no call has initialised needs no release unless it has been given memory. */
static int needs_release(const struct slot *slot) {
    if (!slot->block->is_ours || slot->flags & INITIALISED) return 1;
    for (u64 index = 0; index < state->block_count; index++)
        if (state->blocks[index].holders & bit(slot) && !state->blocks[index].is_ours) return 1;
    return 0;
}

/* A call may take over what a struct holds, and leave the struct as it was. All that it points to is
 * then freed, or another's. */
static int is_emptied(const struct slot *slot) {
    int has_lost = 0;
    for (u64 at = 0; slot->block->is_ours && at + sizeof(u64) <= slot->block->size; at += sizeof(u64)) {
        u64 word;
        memcpy(&word, (void *)(slot->block->start + at), sizeof word);
        const struct block *block = block_at(word);
        if (!block || block->is_ours) continue;
        int is_lost = block->is_freed;
        for (const struct slot *other = state->slots; other < state->slots + state->slot_count; other++)
            is_lost |= other->block != slot->block && block->holders & bit(other) && is_alive(other) && !leads_to(other, slot);
        if (!is_lost) return 0;
        has_lost = 1;
    }
    return has_lost;
}

/* Releases the test's own objects, the newest first, and then ends the scope of those of C++. */
static void clean_up(void) {
    struct slot *const end = state->slots + state->slot_count;
    for (;;) {
        slot_set due = 0, open = 0;
        for (struct slot *slot = state->slots; slot < end; slot++)
            if (is_holder(slot) && !(slot->flags & SCOPED)) open |= bit(slot);
        if (open) find_holders();
        for (struct slot *slot = state->slots; slot < end; slot++)
            if (open & bit(slot) && !is_held(slot)) due |= bit(slot);
        if (!due) break;
        for (struct slot *slot = end; slot-- > state->slots;) {
            if (!(due & bit(slot)) || !is_alive(slot)) continue;
            if (needs_release(slot) && !is_emptied(slot)) release(slot);
            slot->is_live = 0;
        }
    }
    for (struct slot *slot = end; slot-- > state->slots;)
        if (slot->is_live && slot->flags & SCOPED) release(slot);
}

static void check_leaks(void) {
    int is_marked = 0;
    for (const struct block *block = state->blocks; block < state->blocks + state->block_count; block++) {
        if (block->is_freed || block->is_ours) continue;
        if (!is_marked++) mark_from_globals(1);
        if (block->holders) continue;
        state->call = block->call;
        end_run(LEAKED);
    }
}
