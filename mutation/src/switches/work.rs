//! The image that tests run on. It counts calls and rounds of loops, so that an endless run is
//! ended at the same place on any machine.

use iced_x86::code_asm::{eax, edi, esi, qword_ptr};
use iced_x86::{Code, Instruction};
use nix::libc;
use pathlode_binary::address::FileAddress;
use pathlode_tracer::rewrite::{
    Arrival, Emitter, Image, Label, Probes, RewriteError, Site, flags_are_live, rewrite,
};
use rustc_hash::FxHashSet;

use super::{Layout, Switches};
use crate::find::Planting;

pub(crate) fn image(
    planting: &Planting,
    layout: Layout,
    observes: bool,
) -> Result<Image, RewriteError> {
    let mut counter = Counter {
        switches: Switches::new(planting, layout, observes),
        exhausted: None,
        loops: FxHashSet::default(),
    };
    rewrite(&planting.binary, &planting.functions, &mut counter)
}

struct Counter<'a> {
    switches: Switches<'a>,
    exhausted: Option<Label>,
    /// Where the present function jumps back to.
    loops: FxHashSet<FileAddress>,
}

impl Counter<'_> {
    fn count(&self, out: &mut Emitter, site: Site) {
        if let Some(exhausted) = self.exhausted.filter(|_| {
            site.next == site.binary.function(site.function).address
                || !flags_are_live(site.code, site.next)
        }) {
            out.assemble(|a| a.dec(qword_ptr(self.switches.layout.work())));
            out.jump(Code::Js_rel32_64, exhausted);
        }
    }
}

impl Probes for Counter<'_> {
    fn has_outcomes(&self) -> bool {
        false
    }

    fn shared(&mut self, out: &mut Emitter) {
        let exhausted = out.here();
        // It ends the whole process group, which is the test.
        out.assemble(|a| {
            a.mov(eax, libc::SYS_kill as u32)?;
            a.xor(edi, edi)?;
            a.mov(esi, libc::SIGKILL)?;
            a.syscall()
        });
        out.jump(Code::Jmp_rel32_64, exhausted);
        self.exhausted = Some(exhausted);
    }

    fn entry(&mut self, out: &mut Emitter, site: Site) {
        let jumps = site
            .code
            .instructions
            .iter()
            .filter(|it| !it.is_call_near());
        let jumps = jumps.filter_map(|it| {
            Some((
                FileAddress(it.ip()),
                pathlode_binary::Code::direct_target(it)?,
            ))
        });
        let tables = site
            .code
            .branches
            .iter()
            .flat_map(|it| it.targets.iter().map(|&to| (it.address, to)));
        self.loops = jumps
            .chain(tables)
            .filter(|(from, to)| to <= from)
            .map(|it| it.1)
            .collect();
        self.count(out, site);
    }

    fn before(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        if self.loops.contains(&site.next) {
            self.count(out, site);
        }
        self.switches.write(out, instruction, false);
    }

    fn after(&mut self, out: &mut Emitter, _: Site, instruction: &Instruction) {
        self.switches.write(out, instruction, true);
    }

    fn arrival(&mut self, out: &mut Emitter, _: Site, arrival: Arrival) {
        if let Arrival::Return(call) = arrival {
            self.switches.write(out, call, true);
        }
    }
}
