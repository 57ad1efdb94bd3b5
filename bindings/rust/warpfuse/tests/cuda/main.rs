//! What the crate asks of the CUDA driver, and in which order, against a stand-in. They need NVRTC.

#[cfg(feature = "cudarc")]
mod interop;
mod ordering;
#[path = "../support/mod.rs"]
mod support;

// It is built as a library below. This only shows it to rustfmt.
#[cfg(any())]
mod driver;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CString, c_char, c_void};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, mem, slice};

use warpfuse::Stream;

type Call = (String, usize);
type TakeLog =
    extern "C" fn(extern "C" fn(&mut Vec<Call>, *const u8, usize, usize), &mut Vec<Call>);

const RTLD_NOW: i32 = 2;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

// Once a library with this soname is loaded, it is the one that cudarc gets.
static DRIVER: LazyLock<TakeLog> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/driver.rs");
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/libfake_cuda.so");
    let flags = ["--edition=2024", "--crate-type=cdylib", "-Clink-arg=-Wl,-soname,libcuda.so"];
    assert!(
        Command::new("rustc").args(flags).args([source, "-o", path]).status().unwrap().success()
    );
    // SAFETY: every test waits here before it calls C, and the symbol has this type.
    unsafe {
        env::set_var("WARPFUSE_CUDA_DRIVER", path);
        let library = dlopen(CString::new(path).unwrap().as_ptr(), RTLD_NOW);
        assert!(!library.is_null());
        mem::transmute::<*mut c_void, TakeLog>(dlsym(library, c"take_log".as_ptr()))
    }
});

fn load_driver() {
    LazyLock::force(&DRIVER);
}

/// The driver's calls during `work`, with the streams named a, b and so on.
fn calls<const N: usize>(streams: [&Stream; N], work: impl FnOnce()) -> String {
    extern "C" fn push(calls: &mut Vec<Call>, name: *const u8, len: usize, stream: usize) {
        // SAFETY: the name has `len` bytes.
        let name = unsafe { slice::from_raw_parts(name, len) };
        calls.push((String::from_utf8_lossy(name).into(), stream));
    }
    let mut calls = Vec::new();
    DRIVER(push, &mut Vec::new());
    work();
    DRIVER(push, &mut calls);
    let name = |(call, raw): Call| match streams.iter().position(|s| s.as_raw().addr() == raw) {
        Some(i) => format!("{call} {}", char::from(b'a' + i as u8)),
        None => call,
    };
    calls.dedup();
    calls.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it only counts what the system's allocator does.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[track_caller]
fn assert_allocates_only_at_first(mut call: impl FnMut()) {
    call();
    let before = ALLOCATIONS.get();
    call();
    assert_eq!(ALLOCATIONS.get(), before);
}
