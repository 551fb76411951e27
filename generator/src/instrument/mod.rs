//! The code that is added to a subject to report its feedback, and the channel that carries it.

mod channel;
pub(crate) mod harness;
mod layout;
mod novelty;
mod operand;
mod routines;
pub(crate) mod shadow;

use iced_x86::code_asm::*;
use iced_x86::{Code, IcedError, Instruction};
pub(crate) use novelty::NoveltyFilter;
use pathlode_binary::Branch;
use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use pathlode_mutation::switches::Switches;
use pathlode_tracer::process::Tracee;
use pathlode_tracer::rewrite::{
    Arrival, Emitter, Image, Placement, Probes, Site, flags_are_live, rewrite,
};
use rustc_hash::FxHashMap;
use shadow::{FlowProbes, Shadow};

use crate::model::{ComparisonId, ComparisonKind, Model};
use crate::{Error, Result};
pub(crate) use channel::Channel;
use layout::{FLOOR, Layout, RUN_START, WATCH};
pub(crate) use routines::report_trap;
use routines::{Extent, Order, Routines, field};

/// A probe steps over the red zone and a place for the flags, and then pushes `rax`.
const SAVED: i64 = 128 + 8 + 8;

/// A model's functions, rewritten with probes. It serves any number of processes.
pub(crate) struct Instrumented {
    image: Image,
    shadow: Option<Shadow>,
}

/// Rewrites the functions of `model`.
pub(crate) fn instrument(model: &Model, shadow: Option<Shadow>) -> Result<Instrumented> {
    let layout = Layout::of(model);
    let positions = model.functions().iter().enumerate();
    let mut writer = ProbeWriter {
        model,
        layout,
        entries: positions
            .map(|(position, id)| (id.0, layout.function(position)))
            .collect(),
        routines: None,
        switches: (model.mutants().zip(layout.panel))
            .map(|(it, panel)| Switches::new(&it.plantings[0], panel, true)),
        flows: shadow.as_ref().map(|shadow| FlowProbes::new(model, shadow)),
    };
    let image = rewrite(model.binary(), model.functions(), &mut writer)?;
    writer.routines.transpose()?;
    Ok(Instrumented { image, shadow })
}

impl Instrumented {
    pub(crate) fn image(&self) -> &Image {
        &self.image
    }

    /// Puts the probes into a process that has inherited [`Channel::descriptor`], for a binary
    /// loaded at `bias`, and closes that descriptor there.
    pub(crate) fn install(
        &self,
        tracee: &mut Tracee,
        bias: Bias,
        channel: &Channel,
    ) -> Result<Placement> {
        if let Some(shadow) = &self.shadow {
            shadow.install(tracee, bias)?;
        }
        (channel.map_into(tracee))
            .and_then(|()| tracee.install(&self.image, bias))
            .map_err(Error::system("put the probes into the subject"))
    }

    /// The address of a C function `int begin_run(void)`, which must be called before each run. It
    /// returns 0, and begins none, if the log is full: read it and reset it then.
    pub(crate) fn begin_run(&self, placement: Placement) -> ProcessAddress {
        placement.cache
    }
}

struct ProbeWriter<'a> {
    model: &'a Model,
    layout: Layout,
    /// The site of each function's entry.
    entries: FxHashMap<u32, u32>,
    routines: Option<Result<Routines, IcedError>>,
    flows: Option<FlowProbes<'a>>,
    switches: Option<Switches<'a>>,
}

impl Probes for ProbeWriter<'_> {
    fn shared(&mut self, out: &mut Emitter) {
        self.routines = Some(Routines::write(out, self.layout));
        if let Some(flows) = &mut self.flows {
            flows.shared(out);
        }
    }

    fn entry(&mut self, out: &mut Emitter, site: Site) {
        self.count(out, site, self.entries[&site.function.0], RUN_START);
        if let Some(flows) = &mut self.flows {
            flows.entry(out, site);
        }
    }

    fn outcome(&mut self, out: &mut Emitter, site: Site, branch: &Branch, outcome: usize) {
        if let Some(flows) = &mut self.flows {
            flows.outcome(out, site, branch, outcome);
        }
        let branch = self
            .model
            .branch_at(branch.address)
            .map(|id| self.model.branch(id));
        if let Some(outcome) = branch.and_then(|branch| branch.outcomes().nth(outcome)) {
            self.count(out, site, self.layout.outcome(outcome), FLOOR);
        }
    }

    fn before(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        if let Some(comparison) = self.model.comparison_at(FileAddress(instruction.ip())) {
            self.compare(out, site, comparison, instruction);
        }
        if let Some(flows) = &mut self.flows {
            flows.before(out, site, instruction);
        }
        self.switches
            .iter()
            .for_each(|it| it.write(out, instruction, false));
    }

    fn after(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        if let Some(flows) = &mut self.flows {
            flows.after(out, site, instruction);
        }
        self.switches
            .iter()
            .for_each(|it| it.write(out, instruction, true));
    }

    fn arrival(&mut self, out: &mut Emitter, site: Site, arrival: Arrival) {
        if let Some(flows) = &mut self.flows {
            flows.arrival(out, site, arrival);
        }
        if let (Some(switches), Arrival::Return(call)) = (&self.switches, arrival) {
            switches.write(out, call, true);
        }
    }
}

impl ProbeWriter<'_> {
    /// Adds one to the record of `number`, which is new if its slot is below the field `floor`.
    fn count(&self, out: &mut Emitter, site: Site, number: u32, floor: u32) {
        let Some(Ok(routines)) = &self.routines else {
            return;
        };
        let keeps_flags = flags_are_live(site.code, site.next);
        let known = out.label();
        enter(out, keeps_flags, &[rax]);
        out.assemble(|a| {
            a.mov(eax, field(self.layout.slot(number)))?;
            a.cmp(eax, field(floor))
        });
        out.jump(Code::Jae_rel8_64, known);
        out.assemble(|a| a.mov(eax, number));
        out.jump(Code::Call_rel32_64, routines.new_count);
        out.bind(known);
        out.assemble(|a| a.inc(dword_ptr(rax + 4)));
        out.jump(Code::Jo_rel32_64, routines.cut_off);
        leave(out, keeps_flags, &[rax]);
    }

    /// Logs the operands of a comparison, if it is watched.
    fn compare(&self, out: &mut Emitter, site: Site, id: ComparisonId, instruction: &Instruction) {
        let Some(Ok(routines)) = &self.routines else {
            return;
        };
        let kind = self.model.comparison(id).kind;
        let keeps_flags = flags_are_live(site.code, site.next);
        let unwatched = out.label();
        let skip_if_unwatched = |out: &mut Emitter| {
            out.assemble(|a| a.cmp(byte_ptr(WATCH + id.0), 0));
            out.jump(Code::Je_rel8_64, unwatched);
        };
        if keeps_flags {
            enter(out, true, &[rax]);
            skip_if_unwatched(out);
        } else {
            skip_if_unwatched(out);
            enter(out, false, &[rax]);
        }
        let routine = match kind {
            ComparisonKind::Bytes(call) => routines.call(match (call.terminated, call.bounded) {
                (false, _) => Extent::Length,
                (true, false) => Extent::Nul,
                (true, true) => Extent::NulOrLength,
            }),
            ComparisonKind::Integer { signed: true, .. } => routines.numbers(Order::Signed),
            ComparisonKind::Integer { .. } => routines.numbers(Order::Unsigned),
            ComparisonKind::Float => routines.numbers(Order::Float),
            ComparisonKind::Double => routines.numbers(Order::Double),
        };
        if !matches!(kind, ComparisonKind::Bytes(_)) {
            operand::push_both(out, instruction, kind);
        }
        out.assemble(|a| a.mov(eax, self.layout.comparison(id)));
        out.jump(Code::Call_rel32_64, routine);
        if keeps_flags {
            out.bind(unwatched);
            leave(out, true, &[rax]);
        } else {
            leave(out, false, &[rax]);
            out.bind(unwatched);
        }
    }
}

/// Steps over the red zone and a place for the flags, and pushes `saved`.
fn enter(out: &mut Emitter, keeps_flags: bool, saved: &[AsmRegister64]) {
    out.assemble(|a| {
        a.lea(rsp, ptr(rsp - if keeps_flags { 128 } else { 136 }))?;
        if keeps_flags {
            a.pushfq()?;
        }
        saved.iter().try_for_each(|&register| a.push(register))
    });
}

fn leave(out: &mut Emitter, keeps_flags: bool, saved: &[AsmRegister64]) {
    out.assemble(|a| {
        saved
            .iter()
            .rev()
            .try_for_each(|&register| a.pop(register))?;
        if keeps_flags {
            a.popfq()?;
        }
        a.lea(rsp, ptr(rsp + if keeps_flags { 128 } else { 136 }))
    });
}
