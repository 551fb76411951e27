//! What the reader of an export should be told beside it.

/// A sentence for the user.
pub enum Remark {
    Note(String),
    /// The result is less than the user expects.
    Warning(String),
}

pub(crate) type Listener<'a> = &'a dyn Fn(Remark);
