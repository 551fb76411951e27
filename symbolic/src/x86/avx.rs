//! AVX, AVX2 and FMA. Most of their instructions are one of SSE's, done on each half of a register
//! and with a source of its own. The others are here.

use std::sync::LazyLock;

use iced_x86::{Mnemonic, OpKind};
use rustc_hash::FxHashMap;

use super::rare::UPPERS;
use super::sse_moves::select;
use super::wide_float::Arithmetic;
use super::{Bus, Execution};
use crate::term::{Term, Terms};

const ZERO: [Term; 2] = [Term::word(0); 2];

/// The instruction of SSE that has the name without its `v`.
fn legacy(mnemonic: Mnemonic) -> Option<Mnemonic> {
    static PAIRS: LazyLock<FxHashMap<Mnemonic, Mnemonic>> = LazyLock::new(|| {
        let name = |it: Mnemonic| format!("{it:?}").to_lowercase();
        let all = FxHashMap::from_iter(Mnemonic::values().map(|it| (name(it), it)));
        let pair =
            |(name, it): (&String, &Mnemonic)| Some((*it, *all.get(name.strip_prefix('v')?)?));
        all.iter().filter_map(pair).collect()
    });
    PAIRS.get(&mnemonic).copied()
}

impl<B: Bus> Execution<'_, B> {
    pub(super) fn avx(&mut self) -> Option<()> {
        let legacy = legacy(self.mnemonic);
        (self.across_halves().or_else(|| self.fused())).or_else(|| self.as_sse(legacy?))
    }

    fn as_sse(&mut self, legacy: Mnemonic) -> Option<()> {
        use Mnemonic::*;
        let instruction = self.instruction;
        let operands = instruction
            .op_kinds()
            .filter(|it| *it != OpKind::Immediate8)
            .count();
        let shifts = matches!(
            legacy,
            Psllw | Pslld | Psllq | Psrlw | Psrld | Psrlq | Psraw | Psrad | Pslldq | Psrldq
        );
        let is_wide = (0..instruction.op_count()).any(|it| instruction.op_register(it).is_ymm());
        (self.mnemonic, self.skipped) = (legacy, u32::from(operands > 2 || shifts));
        if !is_wide {
            self.sse()?;
            self.clear_upper();
        } else if self.sse_across_halves().is_none() {
            // The lower half comes last, since it may hold the count of a shift.
            for half in [1, 0] {
                self.half = half;
                self.sse()?;
            }
        }
        Some(())
    }

    /// That of the first operand, if it is an XMM register that has been written.
    pub(super) fn clear_upper(&mut self) {
        use Mnemonic::{Comisd, Comiss, Ptest, Ucomisd, Ucomiss};
        let register = self.instruction.op0_register();
        if register.is_xmm()
            && !matches!(self.mnemonic, Comisd | Comiss | Ucomisd | Ucomiss | Ptest)
        {
            self.write_rare(UPPERS + register.number(), ZERO);
        }
    }

    fn across_halves(&mut self) -> Option<()> {
        use Mnemonic::*;
        let (terms, mnemonic, selector) = (self.terms, self.mnemonic, self.selector());
        let lanes = match mnemonic {
            Vzeroupper => {
                (0..16).for_each(|number| self.write_rare(UPPERS + number, ZERO));
                return Some(());
            }
            Vpbroadcastb => self.broadcast(8, 1),
            Vpbroadcastw => self.broadcast(16, 1),
            Vpbroadcastd | Vbroadcastss => self.broadcast(32, 1),
            Vpbroadcastq | Vbroadcastsd => self.broadcast(64, 1),
            Vbroadcasti128 | Vbroadcastf128 => self.broadcast(64, 2),
            Vextracti128 | Vextractf128 => {
                self.all_lanes(1, 64)[2 * (selector & 1)..][..2].to_vec()
            }
            Vinserti128 | Vinsertf128 => {
                let mut words = self.all_lanes(1, 64);
                words[2 * (selector & 1)..][..2].copy_from_slice(&self.all_lanes(2, 64));
                words
            }
            Vperm2i128 | Vperm2f128 => {
                let words = [self.all_lanes(1, 64), self.all_lanes(2, 64)].concat();
                let half = |by: usize| {
                    if by & 8 == 0 {
                        &words[2 * (by & 3)..][..2]
                    } else {
                        &ZERO
                    }
                };
                [half(selector), half(selector >> 4)].concat()
            }
            Vpermq | Vpermpd => {
                let words = self.all_lanes(1, 64);
                Vec::from_iter((0..4).map(|lane| words[selector >> (2 * lane) & 3]))
            }
            Vpermd | Vpermps => {
                let (indices, values) = (self.all_lanes(1, 32), self.all_lanes(2, 32));
                Vec::from_iter(
                    indices
                        .into_iter()
                        .map(|index| select(terms, &values, index)),
                )
            }
            Vpermilps | Vpermilpd => {
                self.permute_within(if mnemonic == Vpermilps { 32 } else { 64 })
            }
            Vpblendd => {
                let (a, b) = (self.all_lanes(1, 32), self.all_lanes(2, 32));
                Vec::from_iter((0..a.len()).map(|lane| [a[lane], b[lane]][selector >> lane & 1]))
            }
            Vpsllvd | Vpsllvq | Vpsrlvd | Vpsrlvq | Vpsravd => {
                let shift = match mnemonic {
                    Vpsllvd | Vpsllvq => Terms::shl,
                    Vpsravd => Terms::ashr,
                    _ => Terms::lshr,
                };
                let width = if matches!(mnemonic, Vpsllvq | Vpsrlvq) {
                    64
                } else {
                    32
                };
                let (a, counts) = (self.all_lanes(1, width), self.all_lanes(2, width));
                Vec::from_iter(
                    a.into_iter()
                        .zip(counts)
                        .map(|(a, count)| shift(terms, a, count)),
                )
            }
            Vtestps | Vtestpd => {
                self.test_lanes(if mnemonic == Vtestps {
                    1 << 63 | 1 << 31
                } else {
                    1 << 63
                });
                return Some(());
            }
            // Their source may be in memory, so that no operand shows how wide they are.
            Vcvtpd2ps | Vcvttpd2dq => {
                self.mnemonic = legacy(mnemonic)?;
                return self.sse_across_halves().inspect(|()| self.clear_upper());
            }
            _ => return None,
        };
        self.set_all_lanes(lanes);
        self.clear_upper();
        Some(())
    }

    fn broadcast(&mut self, width: u8, count: usize) -> Vec<Term> {
        let lanes = 8 * self.instruction.op0_register().size() / usize::from(width);
        self.all_lanes(1, width)[..count].repeat(lanes / count)
    }

    fn permute_within(&mut self, width: u8) -> Vec<Term> {
        let (terms, values, selector) = (self.terms, self.all_lanes(1, width), self.selector());
        let count = 128 / usize::from(width);
        let indices = match self.instruction.op2_kind() {
            OpKind::Immediate8 if width == 32 => {
                Vec::from_iter((0..8).map(|it| Term::word((selector >> (it % 4 * 2)) as u64)))
            }
            OpKind::Immediate8 => {
                Vec::from_iter((0..4).map(|it| Term::word((selector >> it) as u64)))
            }
            _ => Vec::from_iter(
                self.all_lanes(2, width)
                    .into_iter()
                    .map(|it| terms.lshr(it, it.like((width / 64).into()))),
            ),
        };
        let pick = |lane: usize| {
            select(
                terms,
                &values[lane / count * count..][..count],
                indices[lane],
            )
        };
        (0..values.len()).map(pick).collect()
    }

    /// `vfmadd132ps` and its kin. The digits say which operands are multiplied, and which is added.
    fn fused(&mut self) -> Option<()> {
        static FORMS: LazyLock<FxHashMap<Mnemonic, Fused>> = LazyLock::new(|| {
            Mnemonic::values()
                .filter_map(|it| Some((it, Fused::named(it)?)))
                .collect()
        });
        let (form, floats) = (FORMS.get(&self.mnemonic)?, Arithmetic(self.terms));
        self.bus.has_default_float_mode().then_some(())?;
        let operands = [0, 1, 2].map(|operand| self.all_lanes(operand, form.width));
        let mut lanes = operands[0].clone();
        let count = if form.is_scalar { 1 } else { lanes.len() };
        for (index, lane) in lanes.iter_mut().enumerate().take(count) {
            let [a, b, c] = form
                .order
                .map(|operand| floats.unpack(operands[operand][index]));
            let signed = |number, negates| {
                if negates {
                    floats.negated(number)
                } else {
                    number
                }
            };
            let product = floats.product(a, b);
            let sum = floats.sum(
                signed(product, form.negates_product),
                signed(c, form.subtracts),
            );
            let nans = [product, c, b, a].into_iter();
            *lane = floats.pack(
                nans.fold(sum, |rest, it| floats.choose(it.is_nan, it, rest)),
                form.width,
            );
        }
        self.set_all_lanes(lanes);
        self.clear_upper();
        Some(())
    }
}

struct Fused {
    order: [usize; 3],
    negates_product: bool,
    subtracts: bool,
    is_scalar: bool,
    width: u8,
}

impl Fused {
    fn named(mnemonic: Mnemonic) -> Option<Self> {
        let name = format!("{mnemonic:?}");
        let (kind, form) = name.split_at_checked(name.len().checked_sub(5)?)?;
        let &[
            a @ b'1'..=b'3',
            b @ b'1'..=b'3',
            c @ b'1'..=b'3',
            shape,
            format @ (b's' | b'd'),
        ] = form.as_bytes()
        else {
            return None;
        };
        ["Vfmadd", "Vfmsub", "Vfnmadd", "Vfnmsub"]
            .contains(&kind)
            .then(|| Self {
                order: [a, b, c].map(|digit| usize::from(digit - b'1')),
                negates_product: kind.starts_with("Vfn"),
                subtracts: kind.ends_with("sub"),
                is_scalar: shape == b's',
                width: if format == b's' { 32 } else { 64 },
            })
    }
}
