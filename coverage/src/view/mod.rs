//! What all of Pathlode's pages share: their frame, and the view of the source.

mod link;
mod page;
mod run_sets;
mod source;
mod test;

pub use link::{Link, path_link};
pub use page::{Page, script_data};
pub use run_sets::{RunSet, RunSets};
pub use source::{Line, Mark, SourceFile, SourceView, Standing, Tone};
pub use test::{Exhibit, Place, Test};
