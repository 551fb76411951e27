//! Lets a command say why it ran out of memory, before Rust aborts it.

use std::alloc::{GlobalAlloc, Layout};

/// An allocator, and a function to call when it fails. That must neither allocate nor unwind.
pub struct Watched<A>(pub A, pub fn());

impl<A> Watched<A> {
    fn check(&self, pointer: *mut u8) -> *mut u8 {
        if pointer.is_null() {
            self.1();
        }
        pointer
    }
}

// SAFETY: every call is passed on as it is, and so is its result.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Watched<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        self.check(unsafe { self.0.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        self.check(unsafe { self.0.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promised.
        self.check(unsafe { self.0.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promised.
        unsafe { self.0.dealloc(pointer, layout) }
    }
}
