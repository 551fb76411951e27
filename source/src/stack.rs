//! Room for walking a syntax tree, which recurses as deep as the source nests.

const SIZE: usize = 64 << 20;

/// Gives nothing if the system has no thread to spare.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> Option<T> + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(SIZE);
        let joined = thread.spawn_scoped(scope, work).ok()?.join();
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
