//! A cache of the process's pages, with the term that each byte derived from the input stands for.

use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::process::Tracee;
use rustc_hash::FxHashMap;

use super::path_condition::Steps;
use crate::libc::Library;
use crate::x86::Bus;
use crate::{Term, Terms};

const PAGE: u64 = 4096;
/// An index that may choose among more entries than this is fixed to its value.
const TABLE_ENTRIES: i64 = 512;

struct Page {
    bytes: Box<[u8; PAGE as usize]>,
    is_current: bool,
    is_dirty: bool,
    /// For each byte, a term and which of its bytes this is. It counts while their values agree.
    terms: Vec<Option<(Term, u8)>>,
}

impl Page {
    fn unread() -> Page {
        Page {
            bytes: Box::new([0; PAGE as usize]),
            is_current: false,
            is_dirty: false,
            terms: Vec::new(),
        }
    }
}

pub(super) struct Shadow<'a> {
    terms: &'a Terms,
    pub tracee: &'a mut Tracee,
    pub bias: u64,
    pub thread_pointer: u64,
    pages: FxHashMap<u64, Page>,
    /// The pages that have been used since the process last ran.
    current: Vec<u64>,
    pub steps: Steps,
    /// The address and size of the latest load of 4 or 8 bytes whose address depended on the input.
    pub indexed: Option<(Term, u8)>,
    pub has_crashed: bool,
    /// Whether a summary has met something that it cannot describe.
    pub is_inexact: bool,
}

impl<'a> Shadow<'a> {
    pub(super) fn new(terms: &'a Terms, tracee: &'a mut Tracee, bias: u64) -> Self {
        Shadow {
            terms,
            tracee,
            bias,
            thread_pointer: 0,
            pages: FxHashMap::default(),
            current: Vec::new(),
            steps: Steps::default(),
            indexed: None,
            has_crashed: false,
            is_inexact: false,
        }
    }

    /// Nothing if the address is not mapped.
    fn page(&mut self, address: u64) -> Option<&mut Page> {
        let start = address / PAGE * PAGE;
        let page = self.pages.entry(start).or_insert_with(Page::unread);
        if !page.is_current {
            self.tracee
                .memory()
                .read(ProcessAddress(start), &mut page.bytes[..])
                .ok()?;
            page.is_current = true;
            self.current.push(start);
        }
        Some(page)
    }

    /// Gives the process what has been written, before it runs. Says how many pages were in use.
    pub(super) fn hand_back(&mut self) -> Option<u64> {
        let count = self.current.len() as u64;
        for start in self.current.drain(..) {
            let page = self.pages.get_mut(&start)?;
            page.is_current = false;
            if std::mem::take(&mut page.is_dirty) {
                self.tracee
                    .memory()
                    .write(ProcessAddress(start), &page.bytes[..])
                    .ok()?;
            }
        }
        Some(count)
    }

    /// Says what a byte that the process has written stands for.
    pub(super) fn mark(&mut self, address: u64, byte: Term) {
        let page = self
            .pages
            .entry(address / PAGE * PAGE)
            .or_insert_with(Page::unread);
        page.terms.resize(PAGE as usize, None);
        page.terms[(address % PAGE) as usize] = Some((byte, 0));
    }

    pub(super) fn read(&mut self, address: u64, bytes: u8) -> Option<Term> {
        let (terms, offset, count) = (self.terms, (address % PAGE) as usize, usize::from(bytes));
        if offset + count <= PAGE as usize {
            let page = self.page(address)?;
            let value = page.bytes[offset..][..count]
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u64::from(byte));
            let concrete = Term::constant(value, 8 * bytes);
            let marks = page.terms.get(offset..offset + count).unwrap_or_default();
            if marks.iter().all(Option::is_none) {
                return Some(concrete);
            }
            let is_whole = |&(term, first): &(Term, u8)| {
                marks
                    .iter()
                    .zip(first..)
                    .all(|(mark, byte)| *mark == Some((term, byte)))
            };
            let whole = marks[0]
                .filter(is_whole)
                .map(|(term, first)| terms.extract(term, 8 * first, 8 * bytes));
            match whole.filter(|&term| terms.sample(term) == value) {
                Some(term) => return Some(term),
                None if bytes == 1 => return Some(concrete),
                None => {}
            }
        }
        let half = bytes / 2;
        Some(terms.concat(
            self.read(address.wrapping_add(half.into()), bytes - half)?,
            self.read(address, half)?,
        ))
    }

    fn write(&mut self, address: u64, value: Term) -> Option<()> {
        let (sample, bytes, offset) = (
            self.terms.sample(value).to_le_bytes(),
            value.width() / 8,
            (address % PAGE) as usize,
        );
        let fitting = usize::from(bytes).min(PAGE as usize - offset);
        let page = self.page(address)?;
        page.is_dirty = true;
        page.bytes[offset..][..fitting].copy_from_slice(&sample[..fitting]);
        if value.value().is_none() {
            page.terms.resize(PAGE as usize, None);
        }
        for (mark, byte) in page.terms.iter_mut().skip(offset).take(fitting).zip(0..) {
            *mark = value.value().is_none().then_some((value, byte));
        }
        match bytes - fitting as u8 {
            0 => Some(()),
            rest => self.write(
                address + fitting as u64,
                self.terms.extract(value, 8 * fitting as u8, 8 * rest),
            ),
        }
    }

    /// The term's value on this run, which later flips must then keep.
    pub(super) fn pin(&mut self, term: Term) -> u64 {
        let value = self.terms.sample(term);
        if term.value().is_none() {
            self.steps
                .record(self.terms.eq(term, term.like(value)), None);
        }
        value
    }

    /// An entry of a small table that does not itself depend on the input.
    fn look_up(&mut self, address: Term, bytes: u8) -> Option<Term> {
        let terms = self.terms;
        let (index, start) = terms.split_constant(address);
        let ((low, high), shift) = (
            terms.evident_range(index)?,
            terms.facts(index).alignment().min(12),
        );
        let last = Some(high.checked_sub(low)? >> shift)
            .filter(|last| (1..TABLE_ENTRIES).contains(last) && low % (1 << shift) == 0)?;
        let entries = (0..=last).map(|entry| {
            self.read(start.wrapping_add_signed(low + (entry << shift)), bytes)?
                .value()
        });
        let number = terms.extract(
            terms.offset(index, low.wrapping_neg() as u64),
            shift,
            last.ilog2() as u8 + 1,
        );
        let table = entries.collect::<Option<Vec<u64>>>()?;
        self.steps.work += 2 * table.len() as u64;
        Some(terms.lookup(&table, number, 8 * bytes))
    }
}

impl Bus for Shadow<'_> {
    #[inline]
    fn load(&mut self, address: Term, bytes: u8) -> Term {
        if address.value().is_none() {
            self.indexed = Some((address, bytes)).filter(|_| bytes >= 4);
            if let Some(entry) = self.look_up(address, bytes) {
                return entry;
            }
        }
        let address = self.pin(address);
        let value = self.read(address, bytes);
        self.has_crashed |= value.is_none();
        value.unwrap_or(Term::constant(0, 8 * bytes))
    }

    fn store(&mut self, address: Term, value: Term) {
        let address = self.pin(address);
        self.has_crashed |= self.write(address, value).is_none();
    }

    fn require(&mut self, condition: Term) {
        self.has_crashed |= self.pin(condition) == 0;
    }

    fn unknown(&mut self, width: u8) -> Term {
        self.is_inexact = true;
        Term::constant(0, width)
    }

    fn has_x87(&self) -> bool {
        false
    }

    fn relocated(&mut self, address: u64) -> Term {
        Term::word(address.wrapping_add(self.bias))
    }

    fn thread_pointer(&mut self) -> Term {
        Term::word(self.thread_pointer)
    }
}

impl Library for Shadow<'_> {
    fn bound(&mut self, length: Term, limit: u64) -> Option<u64> {
        Some(self.pin(length)).filter(|&length| length <= limit && !self.is_inexact)
    }

    fn approximate(&mut self, when: Term, likely: Term) -> Term {
        self.is_inexact |= self.terms.sample(when) == 1;
        likely
    }

    fn unspecified(&mut self, usual: Term) -> Term {
        usual
    }

    fn is_valid(&mut self, pointer: Term) -> bool {
        self.pin(pointer) != 0
    }

    fn allocate(&mut self) -> Option<Term> {
        None
    }

    fn set_errno(&mut self) {}
}
