//! Says what an address names, in terms that do not depend on where anything lies.
//!
//! What has a symbol is named by its key, and is an item of its own. What has none is named by its content.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::bindings::Bindings;
use super::draft::{Draft, Drafter};
use super::instruction::{How, Reference, Style};
use super::model::{Content, Item};
use super::names::{Kind, Named, without_number, word};
use super::pieces::Pieces;
use super::places::Places;
use super::{Checkout, Digest};
use crate::address::FileAddress;
use crate::landing_pads::Handling;
use crate::{FunctionId, RelocationTarget, demangle};

/// How many pointers are followed from one nameless object to the next.
const DEEPEST: usize = 32;
/// How far before an array optimised code may point, if the address is that of something else too,
/// and if it is not.
const NEAR: u64 = 16;
const FAR: u64 = 2048;

pub(super) struct Data<'a> {
    pub drafter: &'a Drafter<'a>,
    pub checkout: &'a Checkout,
    pub pieces: Pieces<'a>,
    pub bindings: Bindings<'a>,
    /// Words that hold only a line or a column.
    pub blanked: FxHashSet<u64>,
    places: Places<'a>,
    tables: FxHashSet<u64>,
    items: Vec<Item>,
    named: FxHashMap<Reference, (Digest, Option<u32>)>,
    /// The references that are being named.
    open: Vec<Reference>,
    further: FxHashMap<Further, u32>,
    unfilled: Vec<(Further, u32)>,
}

/// An item that is made when it is first needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Further {
    Piece(u64),
    /// A function with debug information, where it runs uncounted.
    Function(FunctionId),
    Symbol(u32),
}

impl<'a> Data<'a> {
    pub(super) fn new<'d>(
        drafter: &'a Drafter<'a>,
        checkout: &'a Checkout,
        drafts: impl Iterator<Item = &'d Draft> + Clone,
    ) -> Self {
        let tables = drafts.clone().flat_map(|it| &it.tables).map(|it| it.start);
        let (blanked, named, open, further, unfilled) = Default::default();
        Self {
            drafter,
            checkout,
            tables: tables.collect(),
            pieces: Pieces::new(drafter, drafts),
            bindings: Bindings::read(drafter.binary.elf()),
            places: Places::new(drafter.binary),
            items: vec![Item::default(); drafter.names.all.len()],
            blanked,
            named,
            open,
            further,
            unfilled,
        }
    }

    /// `drafts` has one for each symbol.
    pub(super) fn fill_named(&mut self, drafts: &[Draft]) {
        for (index, (named, draft)) in self.drafter.names.all.iter().zip(drafts).enumerate() {
            let (mut uses, size) = (Vec::new(), named.range.end - named.range.start);
            let digest = match named.kind {
                Kind::Code => self.code(draft, &mut uses),
                _ => self.content(named.range.clone(), &mut uses).and(size),
            };
            self.items[index] = match named.kind {
                Kind::Numbered => item(Some((Digest::default(), digest)), uses),
                _ => Item {
                    name: demangle(without_number(named.name)),
                    ..item(Some((named.key, named.key.and(digest))), uses)
                },
            };
        }
    }

    /// The items, and the digest of the places that were left out.
    pub(super) fn finish(mut self) -> (Vec<Item>, Digest) {
        // Whether two pieces are joined may depend on padding, so another build may ask for any.
        let names = self.drafter.names;
        let is_data =
            |at| names.section(at).is_some_and(|it| !it.is_code) && names.holding(at).is_none();
        for address in self.pieces.starts().into_iter().filter(|&it| is_data(it)) {
            self.further(Further::Piece(address));
        }
        while let Some((further, index)) = self.unfilled.pop() {
            let mut uses = Vec::new();
            self.items[index as usize] = match further {
                Further::Piece(address) => {
                    let style = Style {
                        is_rust: self.drafter.has_rust,
                        ..Style::default()
                    };
                    let digest = self.piece(address, style, &mut uses);
                    item(Some((Digest::default(), digest)), uses)
                }
                Further::Function(id) => {
                    let key = self.drafter.names.keys[id.index()];
                    let digest = key.and(self.code(&self.drafter.whole(id), &mut uses));
                    Item {
                        name: self.drafter.binary.function(id).name.clone(),
                        ..item(Some((key, digest)), uses)
                    }
                }
                Further::Symbol(name) => Item {
                    symbol: Some(name),
                    ..Item::default()
                },
            };
        }
        (self.items, self.places.digest())
    }

    pub(super) fn further(&mut self, further: Further) -> u32 {
        *self.further.entry(further).or_insert_with(|| {
            self.unfilled.push((further, self.items.len() as u32));
            self.items.push(Item::default());
            self.items.len() as u32 - 1
        })
    }

    pub(super) fn add(
        &mut self,
        content: Option<(Digest, Digest)>,
        name: &str,
        uses: Vec<u32>,
    ) -> u32 {
        self.items.push(Item {
            name: demangle(name),
            ..item(content, uses)
        });
        self.items.len() as u32 - 1
    }

    /// Adds the items that it leads to to `uses`.
    pub(super) fn name(&mut self, reference: Reference, uses: &mut Vec<u32>) -> Digest {
        let (digest, item) = match self.named.get(&reference) {
            Some(known) => *known,
            None if self.open.len() >= DEEPEST || self.open.contains(&reference) => (
                Digest::default(),
                Some(self.further(Further::Piece(reference.address))),
            ),
            None => {
                let mut own = Vec::new();
                self.open.push(reference);
                let digest = self.find_name(reference, &mut own);
                self.open.pop();
                let item = match own[..] {
                    [] => None,
                    [only] => Some(only),
                    _ => Some(self.add(None, "", own)),
                };
                *self.named.entry(reference).or_insert((digest, item))
            }
        };
        uses.extend(item);
        digest
    }

    /// A clause goes by which type it names. What that derives from counts where one is thrown.
    pub(super) fn handling(&mut self, handling: &Handling) -> Digest {
        let mut digest = Digest::default().and(handling.pad.is_some());
        digest = handling
            .filters
            .iter()
            .fold(digest, |all, it| all.and(*it as u64));
        for &FileAddress(address) in &handling.types {
            let how = How::Access(8);
            digest = digest.and(self.name(Reference { address, how }, &mut Vec::new()));
        }
        digest
    }

    fn code(&mut self, draft: &Draft, uses: &mut Vec<u32>) -> Digest {
        let start = draft.routine.stretches[0].digest;
        (draft.references.iter()).fold(start, |digest, &it| digest.and(self.name(it, uses)))
    }

    fn find_name(&mut self, Reference { address, how }: Reference, uses: &mut Vec<u32>) -> Digest {
        let (binary, names, at) = (
            self.drafter.binary,
            self.drafter.names,
            FileAddress(address),
        );
        if self.tables.contains(&address) && matches!(how, How::Taken(_) | How::Table) {
            return Digest::of("table");
        } else if let How::Taken(style) = how {
            self.add_near(address, style, uses);
        }
        if let Some(id) = binary.function_at(at) {
            let parts = &binary.function(id).parts;
            let part = parts.iter().position(|it| it.contains(&at)).unwrap_or(0);
            let offset = (part as u64) << 32 | (address - parts[part].start.0);
            if offset > 0 || matches!(how, How::Access(_)) {
                uses.push(self.further(Further::Function(id)));
            }
            return names.keys[id.index()].and(offset);
        } else if let Some(slot) = binary.slot_of_stub(at) {
            return self.content(slot.0..slot.0 + 8, uses);
        }
        let section = names.section(address);
        let is_nameless = names.holding(address).is_none();
        // An address just past a variable ends a loop over it.
        let ends =
            is_nameless && section.is_none_or(|it| it.is_variable) && matches!(how, How::Taken(_));
        let holder = names.holding(if ends {
            address.wrapping_sub(1)
        } else {
            address
        });
        if let Some(index) = holder {
            let named = &names.all[index];
            let name = match named.kind {
                Kind::Numbered => self.content(named.range.clone(), uses),
                _ => {
                    uses.push(index as u32);
                    named.key
                }
            };
            return name.and(address - named.range.start);
        }
        let Some(section) = section else {
            return Digest::of("outside").and(address);
        };
        let digest = match how {
            How::Access(size) => self.content(address..address + u64::from(size), uses),
            How::Table => self.table(address, uses),
            How::Taken(style) => self.piece(address, style, uses),
            // Code without a symbol may jump anywhere around it.
            How::Jump => Digest::of(self.pieces.bytes(section.range.clone())).and(address),
        };
        match section.is_variable {
            true => digest.and(address - section.range.start),
            false => digest,
        }
    }

    /// The variables that the address may be meant for, since an offset has been folded into it.
    fn add_near(&self, address: u64, style: Style, uses: &mut Vec<u32>) {
        let names = self.drafter.names;
        let holder = names.holding(address).map(|it| &names.all[it]);
        let is_evident = holder.map_or(self.pieces.text(address).is_some(), |it| {
            it.range.start == address
        });
        let reach = match () {
            () if style.is_indexed && !(style.is_plain && is_evident) => FAR,
            () if style.is_plain || names.section(address).is_some_and(|it| it.is_code) => 0,
            () if is_evident || style.is_rust => NEAR,
            () => FAR / 8,
        };
        let first = names.first_after(address);
        let later = names.all[first..]
            .iter()
            .take_while(|it| it.range.start <= address + reach);
        // An array is not indexed from further before it than its own length, save by a character.
        let least = if style.is_indexed { 2 } else { 9 };
        let is_array = |size: u64, distance: u64| size >= least && distance <= size.max(256) * 8;
        let is_variable = |it: &Named| matches!(it.kind, Kind::Data | Kind::Numbered);
        let later = (first as u32..).zip(later).filter(|(_, it)| {
            is_variable(it) && is_array(it.range.end - it.range.start, it.range.start - address)
        });
        uses.extend(later.map(|it| it.0));
        // The end of an array may be all that names it, whatever else begins there. Tables of C++'s
        // types are not passed that way, and neither are the slices of unoptimised Rust.
        let is_ended = |&it: &usize| {
            let it = &names.all[it];
            is_variable(it) && it.range.end == address && !it.name.starts_with("_ZT")
        };
        let earlier = names.holding(address.wrapping_sub(1)).filter(is_ended);
        uses.extend(
            earlier
                .filter(|_| !(style.is_rust && style.is_plain))
                .map(|it| it as u32),
        );
    }

    fn piece(&mut self, address: u64, style: Style, uses: &mut Vec<u32>) -> Digest {
        let mut range = self.pieces.at(address);
        if self.drafter.has_rust
            && let Some(file) = self.places.note(&range)
        {
            return self.checkout.add(Digest::of("place"), file);
        }
        for neighbour in self.pieces.neighbours(address).into_iter().flatten() {
            uses.push(self.further(Further::Piece(neighbour)));
        }
        if let Some(text) = self.pieces.text(address).filter(|_| !style.is_rust) {
            range.end = range.end.max(address + text.len() as u64);
        }
        let bytes = self.pieces.bytes(range.clone());
        let used = bytes
            .iter()
            .rposition(|&it| it != 0)
            .map_or(0, |it| it as u64 + 1);
        let last_pointer = self.pointers(&range).last().map(|it| it.0 + 8);
        let end = (address + used).max(last_pointer.unwrap_or(0));
        let digest = self.content(address..end, uses);
        // It may be a table of distances to strings, whose use was not recognised.
        let targets = match style.is_plain || style.is_rust {
            true => Vec::new(),
            false => self.pieces.distances(address, self.drafter.names),
        };
        let is_whole = targets.len() > 1 && 4 * targets.len() as u64 >= used;
        let texts = targets.iter().map(|it| {
            self.pieces
                .text(*it)
                .filter(|_| is_whole && !range.contains(it))
        });
        texts.map_while(|it| it).fold(digest, Digest::and_bytes)
    }

    fn table(&mut self, address: u64, uses: &mut Vec<u32>) -> Digest {
        let mut digest = Digest::default();
        for address in self.pieces.distances(address, self.drafter.names) {
            let is_code = self
                .drafter
                .names
                .section(address)
                .is_some_and(|it| it.is_code);
            digest = digest.and(match is_code {
                true => self.name(
                    Reference {
                        address,
                        how: How::Jump,
                    },
                    uses,
                ),
                false => self.pointer(address, self.drafter.has_rust, uses),
            });
        }
        digest
    }

    /// The bytes, with each pointer among them replaced by what it names.
    pub(super) fn content(&mut self, range: Range<u64>, uses: &mut Vec<u32>) -> Digest {
        let (mut digest, mut done) = (Digest::default(), range.start);
        for (address, target) in self.pointers(&range) {
            digest = self.plain(digest, done..address.max(done));
            digest = digest.and(self.target(address, &target, uses));
            done = address + 8;
        }
        self.plain(digest, done..range.end.max(done))
    }

    fn plain(&self, digest: Digest, range: Range<u64>) -> Digest {
        let bytes = self.pieces.bytes(range.clone());
        if self.blanked.is_empty() || !range.start.is_multiple_of(8) {
            return self.checkout.add(digest, bytes);
        }
        let words = range.step_by(8).zip(bytes.chunks(8));
        let kept = words
            .filter(|it| !self.blanked.contains(&it.0))
            .flat_map(|it| it.1);
        self.checkout.add(digest, &Vec::from_iter(kept.copied()))
    }

    /// Each with its place, in order.
    pub(super) fn pointers(&self, range: &Range<u64>) -> Vec<(u64, RelocationTarget)> {
        let (binary, image) = (self.drafter.binary, &self.drafter.image);
        let all = binary.relocations();
        let within = all[all.partition_point(|it| it.address.0 < range.start)..].iter();
        let within = within.take_while(|it| it.address.0 < range.end);
        let mut pointers = Vec::from_iter(within.map(|it| (it.address.0, it.target.clone())));
        if !image.is_empty() {
            let words = (range.start.next_multiple_of(8)..range.end.saturating_sub(7)).step_by(8);
            let words = words.map_while(|at| Some((at, word(binary, at)?)));
            let addresses = words.filter(|it| image.contains(&it.1));
            pointers
                .extend(addresses.map(|(at, to)| (at, RelocationTarget::Local(FileAddress(to)))));
            pointers.sort_by_key(|it| it.0);
            pointers.dedup_by_key(|it| it.0);
        }
        pointers
    }

    fn target(&mut self, place: u64, target: &RelocationTarget, uses: &mut Vec<u32>) -> Digest {
        let (name, addend) = match target {
            RelocationTarget::Local(address) | RelocationTarget::Resolver(address) => {
                let length = word(self.drafter.binary, place + 8);
                let is_slice = length.is_some_and(|it| (1..1 << 24).contains(&it));
                let follows_nul = word(self.drafter.binary, address.0.wrapping_sub(1))
                    .is_some_and(|it| it as u8 == 0);
                return self.pointer(
                    address.0,
                    self.drafter.has_rust && (is_slice || !follows_nul),
                    uses,
                );
            }
            RelocationTarget::Symbol { name, addend, .. } => (name, *addend),
            RelocationTarget::Copy { name, .. } => (name, 0),
            RelocationTarget::Other => return self.bindings.other(place),
        };
        uses.push(self.further(Further::Symbol(Digest::of(name).short())));
        Digest::of(name)
            .and_bytes(self.bindings.version(name))
            .and(addend as u64)
    }

    /// What a pointer in data names.
    pub(super) fn pointer(&mut self, address: u64, is_rust: bool, uses: &mut Vec<u32>) -> Digest {
        let how = How::Taken(Style {
            is_rust,
            is_plain: true,
            is_indexed: false,
        });
        self.name(Reference { address, how }, uses)
    }
}

fn item(content: Option<(Digest, Digest)>, mut uses: Vec<u32>) -> Item {
    uses.sort_unstable();
    uses.dedup();
    Item {
        content: content.map(|(key, digest)| Content {
            key: key.short(),
            digest,
            copies: 1,
        }),
        uses,
        ..Item::default()
    }
}
