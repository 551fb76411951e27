//! Joins the copied functions to each other and to the old code, which yields the image.

use std::ops::Range;

use iced_x86::{Code as Opcode, Encoder, Instruction};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code};
use rustc_hash::FxHashMap;

use super::dispatch::Directory;
use super::emitter::{Emitter, Label, Target};
use super::entrances::Entrances;
use super::image::{Image, Patch, Points};
use super::text::{NEAR_JUMP, Text, Trampoline};
use super::{INT3, MAX_SPAN, Probes, RewriteError, call};

pub(super) struct Linker<'a> {
    pub binary: &'a Binary,
    pub out: Emitter,
    pub text: Text,
    pub directory: Directory,
    pub entrances: Entrances<'a>,
    /// Pointers in here are fixed by the time that the program runs.
    pub relro: Range<u64>,
    shared_size: u32,
    entries: FxHashMap<FileAddress, Label>,
    /// Every address at which control can come to the old code, entries included.
    arrivals: Vec<(FileAddress, Label)>,
    /// Each call, with the index of the reference by which the cache jumps to it.
    calls: Vec<(Instruction, usize)>,
}

impl<'a> Linker<'a> {
    /// `moving` spans all the code that is to be copied.
    pub(super) fn new(binary: &'a Binary, moving: Range<u64>, probes: &mut impl Probes) -> Self {
        let mut out = Emitter::new();
        probes.shared(&mut out);
        let (entries, arrivals, calls) = Default::default();
        Self {
            binary,
            shared_size: out.offset(),
            directory: Directory::new(&mut out, moving),
            entrances: Entrances::new(binary),
            relro: binary.elf().relro(),
            out,
            text: Text::new(binary),
            entries,
            arrivals,
            calls,
        }
    }

    pub(super) fn add_entry(&mut self, address: FileAddress, label: Label) {
        self.entries.insert(address, label);
        self.add_arrival(address, label);
    }

    pub(super) fn add_arrival(&mut self, address: FileAddress, label: Label) {
        self.arrivals.push((address, label));
    }

    /// Jumps to the call in the old code, so that it pushes the original return address.
    pub(super) fn add_call(&mut self, call: &Instruction) {
        self.calls.push((*call, self.out.references.len()));
        self.out.jump_to(
            Opcode::Jmp_rel32_64,
            Target::Original(FileAddress(call.ip())),
        );
    }

    pub(super) fn finish(mut self) -> Result<Image, RewriteError> {
        self.directory.entries.sort_by_key(|(address, _)| *address);
        self.add_entrances();
        self.arrivals.retain(|(at, _)| self.text.is_touched(at.0));
        self.arrivals.sort_by_key(|(address, _)| *address);
        self.arrivals.dedup_by_key(|(address, _)| *address);
        let addresses: Vec<_> = self.arrivals.iter().map(|(address, _)| *address).collect();
        let trampolines = self
            .text
            .plan(&addresses, self.calls.iter().map(|(call, _)| call));
        self.emulate_displaced_calls();
        self.directory.write(&mut self.out);

        let extent = self.binary.elf().extent();
        let path = self.binary.path().to_owned();
        let code_end = addresses.last().map_or(0, |address| address.0);
        if self.out.code.len() as u64 > MAX_SPAN || code_end > MAX_SPAN {
            return Err(RewriteError::TooLarge(path));
        }
        let mut image = Image {
            extent,
            shared_size: self.shared_size,
            points: Points::new(&self.out.points),
            pointers: std::mem::take(&mut self.out.pointers),
            patches: self.blank_patches(),
            ..Image::default()
        };
        let linked = self
            .write_trampolines(&mut image, &trampolines)
            .and_then(|()| self.resolve(&mut image));
        let cause = self.out.error.or(linked
            .is_none()
            .then(|| "a jump does not reach its label".into()));
        match cause {
            Some(cause) => Err(RewriteError::Assembly { path, cause }),
            None => Ok(image),
        }
    }

    fn add_entrances(&mut self) {
        for segment in self.binary.segments().iter().filter(|s| s.executable) {
            let range = segment.address.0..segment.address.0 + segment.file_range.len() as u64;
            for (start, length) in self.text.untouched(range) {
                self.entrances.scan_unmoved(start, length);
            }
        }
        let found = self.entrances.found.iter();
        self.arrivals
            .extend(found.filter_map(|&at| self.directory.find(at)));
    }

    fn emulate_displaced_calls(&mut self) {
        self.calls.retain(|(call, reference)| {
            let stays = self.text.keeps(call);
            if !stays {
                self.out.references[*reference].target = Target::Label(self.out.here());
                call::emulate(&mut self.out, call);
            }
            stays
        });
    }

    /// The old code, with a breakpoint on every byte that has moved: a stray jump into it traps
    /// instead of running without probes.
    fn blank_patches(&self) -> Vec<Patch> {
        let code = self
            .binary
            .segments()
            .iter()
            .filter(|segment| segment.executable);
        code.filter_map(|segment| {
            let mut addresses =
                segment.address.0..segment.address.0 + segment.file_range.len() as u64;
            let last = addresses.clone().rfind(|&at| self.text.is_touched(at))?;
            let address = FileAddress(addresses.find(|&at| self.text.is_touched(at))?);
            let old = self.binary.bytes_at(address).iter().zip(address.0..=last);
            let bytes = old.map(|(&byte, at)| if self.text.is_touched(at) { INT3 } else { byte });
            Some(Patch {
                address,
                bytes: bytes.collect(),
                to_cache: Vec::new(),
            })
        })
        .collect()
    }

    fn write_trampolines(&self, image: &mut Image, trampolines: &[Trampoline]) -> Option<()> {
        let near = encode(Opcode::Jmp_rel32_64, 0)?;
        for (&(address, label), trampoline) in self.arrivals.iter().zip(trampolines) {
            let offset = self.out.position(label)?;
            image.arrivals.push((address, offset));
            match *trampoline {
                Trampoline::Near => image.write_to_cache(address, &near, offset),
                Trampoline::Hop(hop) => {
                    image.write(
                        address,
                        &encode(Opcode::Jmp_rel8_64, hop.0.wrapping_sub(address.0))?,
                    );
                    image.write_to_cache(hop, &near, offset);
                    image.hops.push((hop, address));
                }
                Trampoline::Trap => image.traps.push(address),
            }
        }
        image.hops.sort_unstable();
        for (call, _) in &self.calls {
            let address = FileAddress(call.ip());
            let bytes = &self.binary.bytes_at(address)[..call.len()];
            match Code::direct_target(call).and_then(|target| self.moved(image, target)) {
                Some(offset) if bytes.len() >= NEAR_JUMP => {
                    image.write_to_cache(address, bytes, offset)
                }
                _ => image.write(address, bytes),
            }
        }
        Some(())
    }

    /// Fills in every displacement, as if the cache were at file address 0.
    fn resolve(&mut self, image: &mut Image) -> Option<()> {
        let mut code = std::mem::take(&mut self.out.code);
        for &(at, label) in &self.out.short_jumps {
            let distance = i64::from(self.out.position(label)?) - i64::from(at + 1);
            code[at as usize] = i8::try_from(distance).ok()? as u8;
        }
        for reference in &self.out.references {
            let (inside, address) = match reference.target {
                Target::Label(label) => (Some(self.out.position(label)?), FileAddress(0)),
                Target::Moved(address) => (self.moved(image, address), address),
                Target::Original(address) => (None, address),
            };
            if inside.is_none() {
                image.to_binary.push(reference.at);
            }
            let distance = inside
                .unwrap_or(address.0 as u32)
                .wrapping_sub(reference.from);
            code[reference.at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        image.to_binary.sort_unstable();
        image.code = super::Blob::new(code);
        Some(())
    }

    fn moved(&self, image: &Image, address: FileAddress) -> Option<u32> {
        match self.entries.get(&address) {
            Some(label) => self.out.position(*label),
            None if self.text.is_touched(address.0) => image.points.copy_of(address),
            None => None,
        }
    }
}

/// A jump that goes `distance` bytes on from its own start.
fn encode(jump: Opcode, distance: u64) -> Option<Vec<u8>> {
    let mut encoder = Encoder::new(64);
    encoder
        .encode(&Instruction::with_branch(jump, distance).ok()?, 0)
        .ok()?;
    Some(encoder.take_buffer())
}
