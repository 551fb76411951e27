/* Hands constants and layouts to the Rust side, so that each has one definition.
 *
 * build.rs compiles each harness once more with SHARE defined, to assembly, and turns the marks that
 * these macros leave there into the constants of src/instrument/harness.rs. */

#define MARK(type, name, value) \
    __asm__ volatile("\n.ascii \"shared " type " " name " %0\"" : : "i"((long)(value)))

#define ADDRESS(name) MARK("u64", #name, name)
#define NUMBER32(name) MARK("u32", #name, name)
#define COUNT(name) MARK("usize", #name, name)
/* FIELD(job, status) becomes JOB_STATUS, and SIZE(job) JOB_BYTES. Both count bytes. */
#define FIELD(type, field) MARK("usize", #type "_" #field, __builtin_offsetof(struct type, field))
#define SIZE(type) MARK("usize", #type "_bytes", sizeof(struct type))
