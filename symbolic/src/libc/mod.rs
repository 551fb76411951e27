//! Summaries of the C library: what a call returns and writes, as terms over its arguments.

mod copy;
mod ctype;
mod number;
mod scan;
#[cfg(test)]
mod tests;

pub(crate) use ctype::table as ctype_table;

use pathlode_binary::libc::plain_name;

use crate::x86::Bus;
use crate::{Term, Terms};

/// What a summary needs beyond memory.
pub(crate) trait Library: Bus {
    /// A number, at most `limit`, that `length` does not exceed.
    fn bound(&mut self, length: Term, limit: u64) -> Option<u64>;
    /// The value to use `when` the summary does not reach far enough.
    fn approximate(&mut self, when: Term, likely: Term) -> Term;
    /// A value that the standard leaves open, and for which glibc gives `usual`.
    fn unspecified(&mut self, usual: Term) -> Term;
    /// Whether a pointer is surely not null.
    fn is_valid(&mut self, pointer: Term) -> bool;
    /// A new block on the heap.
    fn allocate(&mut self) -> Option<Term>;
    /// The call may change `errno`.
    fn set_errno(&mut self);
    /// For a summary that holds in the C locale alone. Nothing if another may be in force.
    fn use_locale(&mut self) -> Option<()> {
        Some(())
    }
}

struct Call<'a, L> {
    terms: &'a Terms,
    library: &'a mut L,
}

/// The result of a call, or nothing if it has no summary. It may then have written some memory.
pub(crate) fn summarise(
    terms: &Terms,
    library: &mut impl Library,
    name: &str,
    arguments: [Term; 6],
) -> Option<Term> {
    let [a, b, c, ..] = arguments;
    let (int, byte, endless) = (
        |value| terms.extract(value, 0, 32),
        terms.extract(b, 0, 8),
        Term::word(u64::MAX),
    );
    let mut call = Call { terms, library };
    Some(match plain_name(name) {
        "strlen" => call.length(a, endless),
        "strnlen" => call.length(a, b),
        "strcmp" => call.compare(a, b, endless, scan::Compared::Text),
        "strncmp" => call.compare(a, b, c, scan::Compared::Text),
        "strcasecmp" | "strncasecmp" if call.library.use_locale().is_none() => return None,
        "strcasecmp" => call.compare(a, b, endless, scan::Compared::Letters),
        "strncasecmp" => call.compare(a, b, c, scan::Compared::Letters),
        "memcmp" => call.compare(a, b, c, scan::Compared::Bytes),
        "bcmp" => call.differ(a, b, c),
        "strchr" => call.find(a, byte, None),
        "memchr" => call.find(a, byte, Some(c)),
        "strrchr" => call.find_last(a, byte),
        "strspn" => call.span(a, b, true)?,
        "strcspn" => call.span(a, b, false)?,
        "strpbrk" => call.find_any(a, b)?,
        "strstr" => call.find_text(a, b)?,
        "memcpy" | "memmove" => call.copy(a, b, c).map(|()| a)?,
        "mempcpy" => call.copy(a, b, c).map(|()| terms.add(a, c))?,
        "memset" => call.fill(a, byte, c).map(|()| a)?,
        "strcpy" => call.copy_text(a, b).map(|_| a)?,
        "stpcpy" => terms.add(a, call.copy_text(a, b)?),
        "strncpy" => call.copy_padded(a, b, c).map(|()| a)?,
        "strcat" => call.append(a, b).map(|()| a)?,
        "strdup" => call.duplicate(a)?,
        // C23 reads a prefix `0b`, which the summary does not.
        _ if name.starts_with("__isoc23_") && matches!(int(c).value(), Some(0 | 2)) => return None,
        "strtol" | "strtoll" | "strtoul" | "strtoull" | "strtoimax" | "strtoumax" => {
            call.integer(a, b, int(c).value()?)?
        }
        "atol" | "atoll" => call.integer(a, Term::word(0), 10)?,
        "atoi" => int(call.integer(a, Term::word(0), 10)?),
        "abs" => absolute(terms, int(a)),
        "labs" | "llabs" => absolute(terms, a),
        "htonl" | "ntohl" => swapped(terms, int(a)),
        "htons" | "ntohs" => swapped(terms, terms.extract(a, 0, 16)),
        "free" | "_ZdlPv" | "_ZdlPvm" | "_ZdaPv" | "malloc" | "calloc" => {
            call.library.set_errno();
            call.library.unknown(64)
        }
        name => call.classify(name, int(a))?,
    })
}

fn absolute(terms: &Terms, value: Term) -> Term {
    terms.ite(terms.slt(value, value.like(0)), terms.neg(value), value)
}

fn swapped(terms: &Terms, value: Term) -> Term {
    let byte = |index| terms.extract(value, 8 * index, 8);
    (1..value.width() / 8).fold(byte(0), |high, index| terms.concat(high, byte(index)))
}

impl<L: Library> Call<'_, L> {
    fn byte(&mut self, start: Term, index: u64) -> Term {
        self.library.load(self.terms.offset(start, index), 1)
    }
}
