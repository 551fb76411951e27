//! The library interface of release 0.1.0: every item that rustdoc showed, at its path.
//!
//! The compiler makes these checks. What fails to compile here would fail for a user, so mend the
//! library, never these files.

#![allow(clippy::type_complexity, reason = "signatures are spelled out")]

/// A struct or a variant has exactly these fields, so users can build it and take it apart.
macro_rules! literal {
    ($($name:ident)::+ { $($field:ident: $type:ty),* $(,)? }) => {
        call!(|$($field: $type),*| $($name)::+ { $($field),* });
    };
}

/// A struct has these public fields, and may gain others.
macro_rules! fields {
    ($name:ty { $($field:ident: $type:ty),* $(,)? }) => {
        call!(|value: &mut $name| { $(let _: &mut $type = &mut value.$field;)* });
    };
}

/// A type has these traits, and so their supertraits.
macro_rules! implements {
    ($name:ty: $($bound:path),*) => {
        const _: fn() = || {
            fn check<T: $($bound +)*>() {}
            check::<$name>();
        };
    };
}

/// A use of a generic function, whose type cannot be written as a pointer's.
macro_rules! call {
    ($closure:expr) => {
        const _: fn() = || _ = $closure;
    };
}

mod generator;
mod miner;
mod symbolic;
mod tracer_address;
mod tracer_format;
mod tracer_output;
mod tracer_record;
mod tracer_sandbox;
mod tracer_suite;
mod tracer_table;
