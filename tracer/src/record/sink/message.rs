//! The way from the thread that follows the processes to the one that writes the trace.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use pathlode_binary::address::FileAddress;

use crate::format::{Failure, Input, Note, Status, Task};
use crate::record::RecordError;
use crate::record::changes::{Basis, Files, Touched};
use crate::record::prepare::Prepared;
use crate::record::slot::{Slot, Slots};

/// What the thread that follows the processes tells the sink, in order.
pub(in crate::record) enum Message {
    Module(PathBuf, Arc<Prepared>),
    TaskStarted(Task, Slot),
    TaskEnded(Task),
    /// The task runs on without ptrace, so nobody will report its end.
    TaskLetGo(Task),
    Input(Input),
    Note(Note),
    /// Comes last, if the run is to have a fingerprint.
    Touched(Box<(Basis, Arc<Files>, Touched)>),
    Failures(Vec<Failure>),
    /// The run could not be started, or be followed to its end.
    Failed(RecordError),
    ProgramEnded {
        status: Status,
        crash_address: Option<FileAddress>,
        is_outlived: bool,
    },
}

pub(in crate::record) struct Outbox {
    sender: Option<Sender<Message>>,
    pub slots: Arc<Slots>,
}

impl Outbox {
    pub(super) fn new(slots: Arc<Slots>) -> (Self, Receiver<Message>) {
        let (sender, inbox) = mpsc::channel();
        (
            Self {
                sender: Some(sender),
                slots,
            },
            inbox,
        )
    }

    pub(crate) fn send(&self, message: Message) {
        if self
            .sender
            .as_ref()
            .is_some_and(|sender| sender.send(message).is_ok())
        {
            self.slots.bell().ring();
        }
    }

    pub(crate) fn warn(&self, text: impl ToString) {
        self.send(Message::Note(Note::Warning(text.to_string())));
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.sender = None;
        self.slots.bell().ring();
    }
}
