//! What the structure of the code promises.

mod released;
