//! A kernel outlives the borrows of the call that launched it. So a buffer or a program remembers
//! the streams that may still be using it, and waits for them before a conflicting use or its end.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use crate::ffi::{Counted, Handle};
use crate::stream::Queue;
use crate::{Result, Stream};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A handle that is released only once no stream uses it.
#[derive(Debug)]
pub(crate) struct InFlight<T: Counted> {
    handle: ManuallyDrop<Handle<T>>,
    // Any number of readers, or one writer.
    users: Mutex<Vec<(Arc<Queue>, Access)>>,
}

impl<T: Counted> InFlight<T> {
    pub fn new(handle: Handle<T>) -> Self {
        Self { handle: ManuallyDrop::new(handle), users: Mutex::default() }
    }

    pub fn get(&self) -> *mut T {
        self.handle.get()
    }

    /// Call it before enqueueing work. It neither waits nor allocates for a repeated use.
    pub fn enter(&self, stream: &Stream, access: Access) -> Result<()> {
        if stream.device().is_host() {
            return Ok(());
        }
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ours = |queue: &Arc<Queue>| Arc::ptr_eq(queue, &stream.queue);
        let covers = |held: Access| held == access || held == Access::Write;
        if users.iter().any(|(queue, held)| is_ours(queue) && covers(*held)) {
            return Ok(());
        }
        for i in (0..users.len()).rev() {
            let (queue, held) = &users[i];
            let conflicts = access == Access::Write || *held == Access::Write;
            // Otherwise weights would keep every stream that ever read them.
            let abandoned = queue.abandoned.load(Ordering::Acquire);
            if (conflicts || abandoned) && !is_ours(queue) {
                queue.wait()?;
            }
            if access == Access::Write || abandoned {
                users.swap_remove(i);
            } else {
                // A writer's entry also stands for the reads on its stream, and another thread may
                // have entered one that it has yet to enqueue.
                users[i].1 = Access::Read;
            }
        }
        users.push((stream.queue.clone(), access));
        Ok(())
    }
}

impl<T: Counted> Drop for InFlight<T> {
    // If the driver cannot tell that the work has ended, the handle leaks.
    fn drop(&mut self) {
        let users = self.users.get_mut().unwrap_or_else(PoisonError::into_inner);
        if users.iter().all(|(queue, _)| queue.wait().is_ok()) {
            // SAFETY: nothing uses the handle after this.
            unsafe { ManuallyDrop::drop(&mut self.handle) }
        }
    }
}
