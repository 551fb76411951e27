//! Reads what the last call left in its process: its result, its memory, and after a crash its stack.

use std::fs::File;
use std::os::unix::fs::FileExt;

use pathlode_binary::address::{FileAddress, ProcessAddress};
use pathlode_binary::{Elf, unwind};

use super::Blueprint;
use super::process::Process;
use super::protocol::{self, Report};
use crate::subjects::function::input::MAX_OBJECTS;
use crate::subjects::function::input::placement::{
    Frame, Guard, SLOT_BYTES, SLOTS, STACK, STUB_TABLE,
};
use crate::subjects::function::signature::Signature;
use crate::subjects::function::signature::abi::{Register, Returning};

/// As in `harness/layout.h`: the count of guarded blocks, a bit for each that is freed, and their spans.
const HEAP_TABLE: u64 = STUB_TABLE + 1024;
const HEAP_SLOTS: u64 = 24;
const FREED_BYTE: u8 = 0xdd;
const MAX_FRAMES: usize = 32;

pub(crate) struct PostCallState<'a> {
    pub frame: Frame,
    blueprint: &'a Blueprint,
    process: &'a Process,
    report: Report,
    /// Nothing if the call ended its process.
    memory: Option<File>,
}

impl<'a> PostCallState<'a> {
    pub(super) fn new(blueprint: &'a Blueprint, process: &'a Process, guard: Guard) -> Self {
        let report = protocol::report(process.shared.bytes());
        let memory = File::open(format!("/proc/{}/mem", report.process)).ok();
        Self {
            frame: Frame {
                bias: process.launch.bias.0,
                guard,
            },
            blueprint,
            process,
            report,
            memory,
        }
    }

    /// A bit for each object of the input that the call freed.
    pub(crate) fn freed(&self) -> u128 {
        self.report.freed
    }

    /// The bytes of the result.
    pub(crate) fn result(&self, signature: &Signature) -> Vec<u8> {
        let word = |register: &Option<Register>| match *register {
            Some(Register::Integer(index)) => self.report.integers[index],
            Some(Register::Sse(index)) => self.report.sses[index],
            None => 0,
        };
        match &signature.returning {
            Returning::Registers(registers) => registers
                .iter()
                .map(word)
                .flat_map(u64::to_le_bytes)
                .collect(),
            Returning::X87 => self
                .report
                .x87
                .into_iter()
                .flat_map(u64::to_le_bytes)
                .collect(),
            Returning::Memory => {
                let size = signature.types.size(signature.function.prototype.result);
                self.read(signature.result_address(), size)
                    .unwrap_or_default()
            }
        }
    }

    pub(crate) fn read(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.memory
            .as_ref()?
            .read_exact_at(&mut bytes, address)
            .ok()
            .map(|()| bytes)
    }

    /// Memory as it is before any call.
    pub(crate) fn initial(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.process
            .launch
            .tracee
            .memory()
            .read(ProcessAddress(address), &mut bytes)
            .ok()
            .map(|()| bytes)
    }

    /// What a sanitizer has said of the call, such as `makes a stack-buffer-overflow, says AddressSanitizer`.
    pub(crate) fn sanitizer_report(&self) -> Option<String> {
        let log = format!(
            "{}.{}",
            crate::subjects::launch::SANITIZER_LOG,
            self.report.process
        );
        let text = std::fs::read(self.process.launch.scratch.path().join(log)).ok()?;
        let text = String::from_utf8_lossy(&text);
        let (tool, rest) = text.split_once("SUMMARY: ")?.1.split_once(": ")?;
        Some(format!(
            "makes a {}, says {tool}",
            rest.split_whitespace().next()?
        ))
    }

    /// Whether `address` lies within `reach` of a block that the call has allocated.
    pub(crate) fn is_by_a_block(&self, address: u64, reach: u64) -> bool {
        let span = |slot| {
            self.word(HEAP_TABLE + 16 + 16 * slot)
                .zip(self.word(HEAP_TABLE + 24 + 16 * slot))
        };
        let blocks = 0..self.word(HEAP_TABLE).unwrap_or(0).min(HEAP_SLOTS);
        blocks.filter_map(span).any(|(start, end)| {
            (start.saturating_sub(reach)..end.saturating_add(reach)).contains(&address)
        })
    }

    fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.read(address, 8)?.first_chunk()?))
    }

    /// How many bytes from `address` on a test may read. Nothing for freed memory or a dead frame.
    fn room(&self, address: u64) -> Option<usize> {
        let slot =
            (address.wrapping_sub(SLOTS) / (2 * SLOT_BYTES)).wrapping_sub(MAX_OBJECTS as u64);
        if slot >= HEAP_SLOTS {
            let is_dead = STACK.contains(&address) || self.read(address, 1)? == [FREED_BYTE];
            return (!is_dead).then_some(usize::MAX);
        }
        let (start, end) = (
            self.word(HEAP_TABLE + 16 + 16 * slot)?,
            self.word(HEAP_TABLE + 24 + 16 * slot)?,
        );
        let is_live = slot < self.word(HEAP_TABLE)? && self.word(HEAP_TABLE + 8)? >> slot & 1 == 0;
        (is_live && (start..end).contains(&address)).then(|| (end - address) as usize)
    }

    /// Like [`Self::read`], but only what a test may read after the call.
    pub(crate) fn read_live(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        self.room(address)
            .filter(|&room| room >= size)
            .and_then(|_| self.read(address, size))
    }

    /// The string at `address` without its NUL, if it ends within `limit` bytes.
    pub(crate) fn string(&self, address: u64, limit: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; self.room(address)?.min(limit)];
        let length = self.memory.as_ref()?.read_at(&mut bytes, address).ok()?;
        bytes.truncate(bytes[..length].iter().position(|&byte| byte == 0)?);
        Some(bytes)
    }

    /// Where a crash or a hang was, then the calls that led there, within the binary's own functions.
    pub(crate) fn stack(&self) -> Vec<FileAddress> {
        let mut registers = unwind::Registers::default();
        registers[unwind::FRAME_POINTER] = self.report.rbp;
        registers[unwind::STACK_POINTER] = self.report.rsp;
        registers[unwind::INSTRUCTION_POINTER] = self.report.rip;
        let frames = unwind::frames(self, registers).take(MAX_FRAMES);
        frames.map(|frame| frame.address).collect()
    }
}

impl unwind::AddressSpace for PostCallState<'_> {
    fn word(&self, address: ProcessAddress) -> Option<u64> {
        STACK.contains(&address.0).then(|| self.word(address.0))?
    }

    fn code(&self, address: ProcessAddress) -> Option<(&Elf, FileAddress)> {
        let (image, binary) = (
            self.blueprint.instrumented.image(),
            self.blueprint.model.binary(),
        );
        let address = image.original(self.process.placement, address)?;
        binary.function_at(address).map(|_| (binary.elf(), address))
    }
}
