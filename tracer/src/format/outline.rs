//! What a trace stores beside a module's table to relate it to the source.

use std::io;
use std::sync::Arc;

use pathlode_binary::outline::Outline;
use serde::{Deserialize, Serialize};

use super::chunk::{decompress, encode};

/// An outline as a trace stores it: its unpacked size, then a zstd frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EncodedOutline(#[serde(with = "serde_bytes")] pub(super) Vec<u8>);

impl EncodedOutline {
    pub fn new(mut outline: Outline) -> io::Result<Self> {
        map_columns(&mut outline, |value, last| {
            value.wrapping_sub(std::mem::replace(last, value))
        });
        let bytes = encode(&outline)?;
        let packed = zstd::bulk::compress(&bytes, 3)?;
        Ok(Self([encode(&bytes.len())?, packed].concat()))
    }
}

/// With the number of its tallies.
pub(super) fn decode(payload: &[u8]) -> Option<(Arc<Outline>, u32)> {
    let (size, packed) = postcard::take_from_bytes(payload).ok()?;
    let mut outline: Outline = postcard::from_bytes(&decompress(packed, size)?).ok()?;
    map_columns(&mut outline, |delta, last| {
        *last = last.wrapping_add(delta);
        *last
    });
    let tallies = outline.tallies();
    Some((Arc::new(outline), tallies))
}

/// Passes each column that mostly ascends through `step`, with that column's own state.
fn map_columns(outline: &mut Outline, step: fn(u64, &mut u64) -> u64) {
    let [mut address, mut fork_line, mut line] = [0; 3];
    for body in &mut outline.bodies {
        for fork in &mut body.forks {
            fork.address.0 = step(fork.address.0, &mut address);
            fork.place.line = step(fork.place.line.into(), &mut fork_line) as u32;
        }
        let [mut next, mut fork] = [0; 2];
        for block in &mut body.blocks {
            for place in &mut block.places {
                place.line = step(place.line.into(), &mut line) as u32;
            }
            for to in &mut block.next {
                *to = step((*to).into(), &mut next) as u32;
            }
            block.fork = block.fork.map(|it| step(it.into(), &mut fork) as u32);
        }
    }
}

/// What a run counted of one module besides outcomes and lines. Several of these add up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tallies {
    /// Its place among the trace's modules.
    pub module: u32,
    /// Pairs of a number, as the module's outline gives them, and a count.
    pub counts: Vec<(u32, u64)>,
}
