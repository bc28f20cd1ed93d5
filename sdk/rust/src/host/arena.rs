//! The module's allocator. An instance lives for one call, and most calls need little memory, so
//! blocks come off a fixed arena until that is used up, and from the usual allocator after that.
//! A call that stays within the arena never grows its memory, which would cost the host two system calls.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;

const BYTES: usize = 256 << 10;

struct Arena {
    bytes: UnsafeCell<MaybeUninit<[u8; BYTES]>>,
    used: Cell<usize>,
}

// SAFETY: a plugin has one thread.
unsafe impl Sync for Arena {}

#[global_allocator]
static ARENA: Arena = Arena { bytes: UnsafeCell::new(MaybeUninit::uninit()), used: Cell::new(0) };

impl Arena {
    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    /// Where a block begins, if it is in the arena.
    fn offset(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.start().addr())).filter(|offset| *offset < BYTES)
    }
}

// SAFETY: blocks lie below `used` and do not overlap, since only the last is ever resized or taken
// back. No block is empty, and no size is above `isize::MAX`, so the sums cannot overflow.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let used = self.used.get();
        let offset = used + ((self.start().addr() + used).wrapping_neg() & (layout.align() - 1));
        if offset + layout.size() > BYTES {
            return unsafe { System.alloc(layout) };
        }
        self.used.set(offset + layout.size());
        self.start().wrapping_add(offset)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset(block) {
            Some(offset) if offset + layout.size() == self.used.get() => self.used.set(offset),
            Some(_) => {}
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(offset) = self.offset(block) else { return unsafe { System.realloc(block, layout, size) } };
        if offset + layout.size() == self.used.get() && offset + size <= BYTES {
            self.used.set(offset + size);
            return block;
        }
        if size <= layout.size() {
            return block;
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(block, layout.size()) };
        }
        moved
    }
}
