//! Puts a rewritten image into a process: finds the cache a place near its binary, and fills it.

use std::io::{self, ErrorKind};
use std::ops::Range;

use pathlode_binary::address::{Bias, ProcessAddress};

use super::memory::PAGE;
use super::{Mapping, Stopped};
use crate::rewrite::{Image, Placement};

/// What a 32-bit displacement spans, less a margin that keeps clear of AddressSanitizer's shadow,
/// which starts just below 2 GiB.
const REACH: u64 = (1 << 31) - (16 << 20);
/// Below this, a null pointer with an offset must still fault.
const LOWEST: u64 = 2 << 20;
/// Another thread may take a gap first.
const ATTEMPTS: usize = 16;

impl Stopped<'_> {
    /// Installs `image` for a binary that is loaded at `bias`. `shifts` are those of
    /// [`Image::write_cache`].
    pub(crate) fn install(
        &mut self,
        image: &Image,
        bias: Bias,
        shifts: &[(&[u32], u32)],
    ) -> io::Result<Placement> {
        let place = Placement {
            bias,
            cache: self.map_near(image.extent(bias), image.cache_size())?,
        };
        image.write_cache(place, shifts, |address, bytes| {
            self.memory.write(address, bytes)
        })?;
        for (address, bytes) in image.patches_at(place) {
            self.memory.write(address, &bytes)?;
        }
        Ok(place)
    }

    pub(crate) fn map_near(&mut self, binary: Range<u64>, size: u64) -> io::Result<ProcessAddress> {
        let size = size.max(1).next_multiple_of(PAGE);
        let protection = (libc::PROT_READ | libc::PROT_EXEC) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE) as u64;
        for _ in 0..ATTEMPTS {
            let Some(address) = find_gap(&self.thread.mappings()?, &binary, size) else {
                break;
            };
            match self.syscall(
                libc::SYS_mmap,
                &[address, size, protection, flags, u64::MAX, 0],
            ) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                mapped => return mapped.map(ProcessAddress),
            }
        }
        Err(io::Error::new(
            ErrorKind::AddrNotAvailable,
            "there is no free address range within 2 GiB of its code",
        ))
    }
}

/// The nearest gap below the binary, or else the farthest above it, since its heap grows upwards.
fn find_gap(mappings: &[Mapping], binary: &Range<u64>, size: u64) -> Option<u64> {
    let lowest = binary.end.saturating_sub(REACH).max(LOWEST);
    let highest = binary.start + REACH;
    let ends = [0]
        .into_iter()
        .chain(mappings.iter().map(|mapping| mapping.range.end));
    let tops: Vec<u64> = ends
        .zip(mappings)
        .filter(|(_, above)| above.path.as_os_str() != "[stack]")
        .filter_map(|(bottom, above)| {
            // A page is left free, so that running off the start of the binary still faults.
            let top = above.range.start.min(highest) / PAGE * PAGE;
            top.checked_sub(size + PAGE)
                .filter(|&start| start >= bottom.max(lowest))
        })
        .collect();
    tops.iter()
        .rfind(|&&start| start < binary.start)
        .or(tops.last())
        .copied()
}
