//! A stand-in for libcuda, for both warpfuse and cudarc. It runs no kernel. Its memory is the
//! host's, and each thread has a log of the calls that order work.

#![allow(non_snake_case)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

const CAPTURE_UNSUPPORTED: i32 = 900;

thread_local! {
    static LOG: RefCell<Option<Vec<(&'static str, usize)>>> = const { RefCell::new(None) };
    static CAPTURING: Cell<Option<usize>> = const { Cell::new(None) };
    static RECORDED: Cell<usize> = const { Cell::new(0) };
    static FAULTY: Cell<bool> = const { Cell::new(false) };
    static FAULT_WORD: Cell<Option<*mut u64>> = const { Cell::new(None) };
}

static PINNED: OnceLock<Range<usize>> = OnceLock::new();

unsafe extern "C" {
    fn aligned_alloc(alignment: usize, bytes: usize) -> *mut u8;
    fn free(memory: *mut u8);
}

/// Hands over the calls since it was last called on this thread, and keeps a log from then on.
#[unsafe(no_mangle)]
extern "C" fn take_log(visit: extern "C" fn(usize, *const u8, usize, usize), state: usize) {
    for (name, stream) in LOG.replace(Some(Vec::new())).unwrap_or_default() {
        visit(state, name.as_ptr(), name.len(), stream);
    }
}

/// This thread's next kernel must check indices. Each later replay makes it report a bad one.
#[unsafe(no_mangle)]
extern "C" fn make_next_kernel_faulty() {
    FAULTY.set(true);
}

fn log(name: &'static str, stream: usize) -> i32 {
    LOG.with_borrow_mut(|log| log.iter_mut().for_each(|log| log.push((name, stream))));
    let spoils_capture = CAPTURING.get().is_some() && name != "launch";
    if spoils_capture { CAPTURE_UNSUPPORTED } else { 0 }
}

fn set<T>(to: &mut T, value: T) -> i32 {
    *to = value;
    0
}

fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(100);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn attribute(which: i32) -> i32 {
    match which {
        16 => 132,     // multiprocessors
        75 => 9,       // major capability
        82 => 65536,   // registers
        97 => 232_448, // shared bytes
        115 => 1,      // whether there are memory pools
        _ => 0,
    }
}

/// cudarc finds these by symbol, and warpfuse by `cuGetProcAddress`, for which all others succeed.
macro_rules! functions {
    ($($name:ident($($parameter:tt: $type:ty),*) $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            #[allow(unused_unsafe)]
            extern "C" fn $name($($parameter: $type),*) -> i32 {
                unsafe { $body }
            }
        )*

        #[unsafe(no_mangle)]
        extern "C" fn cuGetProcAddress_v2(name: *const c_char, function: &mut *const ()) -> i32 {
            let wanted = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
            let all = [$((stringify!($name), $name as *const ())),*];
            let found = all.iter().find(|(name, _)| name.trim_end_matches("_v2") == wanted);
            set(function, found.map_or(cuInit as *const (), |found| found.1))
        }
    };
}

functions! {
    cuInit() { 0 }
    cuGetErrorName(_: i32, name: &mut *const c_char) { set(name, c"FAKE".as_ptr()) }
    cuGetErrorString(_: i32, text: &mut *const c_char) { set(text, c"refused".as_ptr()) }
    cuDeviceGetCount(count: &mut i32) { set(count, 1) }
    cuDeviceGet(device: &mut i32) { set(device, 0) }
    cuDeviceGetAttribute(value: &mut i32, which: i32) { set(value, attribute(which)) }
    cuDevicePrimaryCtxRetain(context: &mut usize) { set(context, 1) }
    cuDevicePrimaryCtxRelease_v2() { 0 }
    cuCtxGetCurrent(context: &mut usize) { set(context, 1) }
    cuCtxSynchronize() { 0 }

    cuStreamCreate(stream: &mut usize) { set(stream, new_handle()) }
    cuStreamDestroy_v2(stream: usize) { log("destroy", stream) }
    cuStreamSynchronize(stream: usize) { log("host waits", stream) }
    cuStreamWaitEvent(stream: usize) { log("wait", stream) }
    cuEventCreate(event: &mut usize) { set(event, new_handle()) }
    cuEventDestroy_v2() { 0 }
    cuEventRecord(_: usize, stream: usize) { RECORDED.set(stream); log("record", stream) }
    cuEventSynchronize() { log("host waits", RECORDED.get()) }
    cuLaunchKernel(
        _: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, stream: usize,
        parameters: *const *const *mut u64
    ) {
        if FAULTY.take() {
            let mut all = (0..).map(|i| **parameters.add(i));
            FAULT_WORD.set(all.find(|word| PINNED.get().unwrap().contains(&word.addr())));
        }
        log("launch", stream)
    }

    cuMemAlloc_v2(memory: &mut *mut u8, bytes: usize) { set(memory, aligned_alloc(256, bytes)) }
    cuMemAllocAsync(memory: &mut *mut u8, bytes: usize) { cuMemAlloc_v2(memory, bytes) }
    cuMemAllocFromPoolAsync(memory: &mut *mut u8, bytes: usize) { cuMemAlloc_v2(memory, bytes) }
    cuMemHostAlloc(memory: &mut *mut u8, bytes: usize) {
        cuMemAlloc_v2(memory, bytes);
        PINNED.get_or_init(|| memory.addr()..memory.addr() + bytes);
        0
    }
    cuMemFree_v2(memory: *mut u8) { cuMemFreeAsync(memory, 0) }
    cuMemFreeAsync(memory: *mut u8, stream: usize) { free(memory); log("free", stream) }
    cuMemsetD8Async(to: *mut u8, byte: u8, bytes: usize) { to.write_bytes(byte, bytes); 0 }
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize, stream: usize) {
        copy_nonoverlapping(from, to, bytes);
        log("copy", stream)
    }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, bytes: usize, stream: usize) {
        cuMemcpyHtoDAsync_v2(to, from, bytes, stream)
    }

    cuStreamIsCapturing(stream: usize, status: &mut i32) {
        set(status, (CAPTURING.get() == Some(stream)).into())
    }
    cuStreamBeginCapture_v2(stream: usize) { log("begin", stream); CAPTURING.set(Some(stream)); 0 }
    cuStreamEndCapture(stream: usize, graph: &mut usize) {
        CAPTURING.set(None);
        log("end", stream) + set(graph, new_handle())
    }
    cuGraphInstantiateWithFlags(graph: &mut usize) { set(graph, new_handle()) }
    cuGraphLaunch(_: usize, stream: usize) {
        if let Some(word) = FAULT_WORD.get() {
            word.write(77);
        }
        log("replay", stream)
    }
    cuGraphExecDestroy() { 0 }
    cuGraphDestroy() { 0 }
}
