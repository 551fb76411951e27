//! Dense numbers for the parts of a model, one type each so that they cannot be mixed up.

macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub u32);

        impl $name {
            /// The position in a table that has one row for each of these.
            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }

            /// The id of the row at `index`.
            pub(crate) fn at(index: usize) -> Self {
                Self(index as u32)
            }
        }
    };
}
pub(crate) use dense_id;

dense_id!(
    /// A basic block.
    BlockId
);
dense_id!(
    /// A conditional jump or a jump table.
    BranchId
);
dense_id!(
    /// One way out of a branch. The outcomes of a branch have consecutive numbers.
    OutcomeId
);
dense_id!(
    /// An instruction that sets flags for a later decision, or a call that compares bytes.
    ComparisonId
);
