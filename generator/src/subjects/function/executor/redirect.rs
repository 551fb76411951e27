//! Leads calls of stubs, and of what the harness replaces, into the harness.

use std::io;

use pathlode_binary::RelocationTarget;
use pathlode_binary::address::ProcessAddress;

use super::protocol::Setup;
use super::{Blueprint, PAGE};
use crate::error::FunctionError;
use crate::subjects::function::harness::Harness;
use crate::subjects::function::{Interface, library};
use crate::subjects::launch::Launch;
use crate::{Error, Result};

/// Redirects the functions that the binary imports.
pub(super) fn redirect_imports(
    launch: &Launch,
    blueprint: &Blueprint,
    interface: &Interface,
    setup: &mut Setup,
) -> Result<()> {
    let (binary, memory, harness) = (
        blueprint.model.binary(),
        launch.tracee.memory(),
        Harness::get(),
    );
    let failed = || Error::system::<io::Error>("redirect the subject's calls");
    let stub = |name: &str| {
        interface
            .stubs
            .iter()
            .position(|stub| stub.name == name)
            .map(|index| harness.stub(index))
    };
    for relocation in binary.relocations() {
        let RelocationTarget::Symbol {
            name,
            defined: None,
            ..
        } = &relocation.target
        else {
            continue;
        };
        let slot = launch.bias.to_process(relocation.address);
        let real = memory.read_word(slot).map_err(failed())?;
        match name.as_str() {
            "__errno_location" => setup.errno_location = real,
            "realloc" => setup.real_realloc = real,
            _ => {}
        }
        match stub(name).or_else(|| Some(harness.address(library::replacement(name)?))) {
            Some(address) => memory
                .write(slot, &address.to_le_bytes())
                .map_err(failed())?,
            None if real == 0 && interface.imports.contains(name) => {
                return Err(undefined(interface, name));
            }
            None => {}
        }
    }
    Ok(())
}

/// Redirects the stubs that the binary itself defines.
pub(super) fn redirect_definitions(
    launch: &mut Launch,
    blueprint: &Blueprint,
    interface: &Interface,
) -> Result<()> {
    let (binary, harness) = (blueprint.model.binary(), Harness::get());
    let failed = || Error::system::<io::Error>("redirect the subject's calls");
    let mut page = None;
    for (index, stub) in interface.stubs.iter().enumerate() {
        if let Some(symbol) = binary.symbol(&stub.name).filter(|symbol| symbol.is_code) {
            let hops = match page {
                Some(hops) => hops,
                None => *page.insert(
                    launch
                        .tracee
                        .map_near(blueprint.instrumented.image().extent(launch.bias), PAGE)
                        .map_err(failed())?
                        .0,
                ),
            };
            let memory = launch.tracee.memory();
            // A short function has room only for a near jump, so that leads to a far one.
            let far = jump_to(harness.stub(index))?;
            let hop = ProcessAddress(hops + (index * far.len()) as u64);
            let start = launch.bias.to_process(symbol.address);
            let near = near_jump(start, hop)?;
            memory
                .write(hop, &far)
                .and_then(|()| memory.write(start, &near))
                .map_err(failed())?;
        }
    }
    Ok(())
}

fn jump_to(address: u64) -> Result<Vec<u8>> {
    use iced_x86::code_asm::{CodeAssembler, rax};
    let mut assembler = CodeAssembler::new(64)?;
    assembler.mov(rax, address)?;
    assembler.jmp(rax)?;
    Ok(assembler.assemble(0)?)
}

fn near_jump(from: ProcessAddress, to: ProcessAddress) -> Result<Vec<u8>> {
    let mut assembler = iced_x86::code_asm::CodeAssembler::new(64)?;
    assembler.jmp(to.0)?;
    Ok(assembler.assemble(from.0)?)
}

fn undefined(interface: &Interface, name: &str) -> Error {
    FunctionError::Refused {
        function: interface.signature.function.name.clone(),
        cause: format!("it uses {name}, which is defined in some other file"),
        way_out: format!("Name the program or library that has both, add the other file to CFLAGS, or, for a function, pass --stub {name}"),
    }
    .into()
}
