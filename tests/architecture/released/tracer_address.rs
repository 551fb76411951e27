//! The released items of `pathlode_tracer::address`.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use pathlode_tracer::address::{Bias, FileAddress, ProcessAddress};
use serde::Serialize;
use serde::de::DeserializeOwned;

const _: fn(u64) -> FileAddress = FileAddress;
implements!(FileAddress: Send, Sync, Copy, Debug, Ord, Hash, Serialize, DeserializeOwned, Display);

const _: fn(u64) -> ProcessAddress = ProcessAddress;
implements!(ProcessAddress: Send, Sync, Copy, Debug, Ord, Hash);

const _: fn(u64) -> Bias = Bias;
const _: fn(Bias, FileAddress) -> ProcessAddress = Bias::to_process;
const _: fn(Bias, ProcessAddress) -> FileAddress = Bias::to_file;
implements!(Bias: Send, Sync, Copy, Debug, Eq);
