//! The host's time for a warm call of the RMS norm of benchmarks/launch.c, with its method: through
//! the C interface, and through this crate with new tensors for each call. It needs a GPU.

use std::ptr;
use std::time::Instant;

use warpfuse::half::bf16;
use warpfuse::{Buffer, DType, Device, Graph, Program, Result, Stream, Tensor};
use warpfuse_sys as sys;

const ROWS: usize = 8;
const WIDTH: usize = 4096;
/// Far fewer launches than fill a stream's queue, which would make the host wait.
const BATCH: u32 = 100;
const WARM_UP_TURNS: usize = 20;
const TURNS: usize = 501;

struct Caller<'a> {
    name: &'static str,
    stream: &'a Stream,
    call: Box<dyn FnMut() -> Result<()> + 'a>,
}

/// Its handles last until the process ends.
fn through_c<'a>(graph: &Graph, stream: &'a Stream) -> Result<Caller<'a>> {
    static SHAPE: [i64; 2] = [ROWS as i64, WIDTH as i64];
    let check = |error: *mut sys::wf_error| assert!(error.is_null(), "a C call failed");
    let text = graph.to_text()?;
    let (mut graph, mut program, mut device) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
    // SAFETY: each handle is checked before it is used, and each buffer has room for a matrix.
    let [x, weight, out] = unsafe {
        check(sys::wf_graph_from_text(text.as_ptr().cast(), text.len(), &mut graph));
        check(sys::wf_program_create(graph, ptr::null(), &mut program));
        check(sys::wf_device_open(c"cuda".as_ptr(), &mut device));
        [&SHAPE[..], &SHAPE[1..], &SHAPE[..]].map(|shape| {
            let (zeros, mut buffer) = (vec![0u8; 2 * ROWS * WIDTH], ptr::null_mut());
            check(sys::wf_buffer_create(device, zeros.len(), &mut buffer));
            check(sys::wf_buffer_write(
                buffer,
                0,
                zeros.as_ptr().cast(),
                zeros.len(),
                stream.as_raw(),
            ));
            sys::wf_tensor {
                data: sys::wf_buffer_data(buffer),
                device: sys::wf_device_to_dl(device),
                ndim: shape.len() as i32,
                dtype: sys::wf_dtype_to_dl(sys::WF_BFLOAT16),
                shape: shape.as_ptr(),
                ..Default::default()
            }
        })
    };
    let struct_size = size_of::<sys::wf_run_options>();
    let options =
        sys::wf_run_options { struct_size, stream: stream.as_raw(), ..Default::default() };
    let call = move || {
        let (inputs, outputs) = ([&raw const x, &raw const weight], [&raw const out]);
        // SAFETY: the handles and the buffers are never released.
        check(unsafe {
            sys::wf_program_run(program, device, inputs.as_ptr(), 2, outputs.as_ptr(), 1, &options)
        });
        Ok(())
    };
    Ok(Caller { name: "wf_program_run", stream, call: Box::new(call) })
}

fn on_buffers<'a>(program: &'a Program, stream: &'a Stream) -> Result<Caller<'a>> {
    let zeros = || Buffer::<bf16>::zeroed(stream, ROWS * WIDTH);
    let (x, weight, mut out) = (zeros()?, zeros()?, zeros()?);
    let call = move || {
        let inputs = [Tensor::new(&x, &[ROWS, WIDTH])?, Tensor::new(&weight, &[WIDTH])?];
        program.run(stream, inputs, [Tensor::new_mut(&mut out, &[ROWS, WIDTH])?])
    };
    Ok(Caller { name: "Program::run on buffers", stream, call: Box::new(call) })
}

#[cfg(feature = "cudarc")]
fn on_slices<'a>(
    name: &'static str,
    program: &'a Program,
    cuda: &std::sync::Arc<warpfuse::cudarc::driver::CudaStream>,
    stream: &'a Stream,
) -> Result<Caller<'a>> {
    let zeros = || cuda.alloc_zeros::<u16>(ROWS * WIDTH);
    let (x, weight, mut out) = (zeros()?, zeros()?, zeros()?);
    let call = move || {
        // SAFETY: any 16 bits are a bf16. cudarc allocates that type only with its feature `f16`.
        let (x, weight, out) = unsafe {
            let len = ROWS * WIDTH;
            (
                x.transmute::<bf16>(len),
                weight.transmute::<bf16>(len),
                out.transmute_mut::<bf16>(len),
            )
        };
        let (x, weight, mut out) = (x.unwrap(), weight.unwrap(), out.unwrap());
        let inputs = [Tensor::new(&x, &[ROWS, WIDTH])?, Tensor::new(&weight, &[WIDTH])?];
        program.run(stream, inputs, [Tensor::new_mut(&mut out, &[ROWS, WIDTH])?])
    };
    Ok(Caller { name, stream, call: Box::new(call) })
}

/// The callers take turns, so that a change in the machine's speed falls on all of them.
fn report(mut callers: Vec<Caller>) -> Result<()> {
    let mut samples = vec![Vec::new(); callers.len()];
    for _ in 0..WARM_UP_TURNS + TURNS {
        for (caller, samples) in callers.iter_mut().zip(&mut samples) {
            let start = Instant::now();
            (0..BATCH).try_for_each(|_| (caller.call)())?;
            samples.push(1e6 * start.elapsed().as_secs_f64() / f64::from(BATCH));
            caller.stream.synchronize()?;
        }
    }
    let median = |samples: &mut Vec<f64>| {
        *samples[WARM_UP_TURNS..].select_nth_unstable_by(TURNS / 2, f64::total_cmp).1
    };
    let medians: Vec<f64> = samples.iter_mut().map(median).collect();
    println!("medians of {TURNS} turns of {BATCH} calls, and what each adds to the first");
    for (caller, median) in callers.iter().zip(&medians) {
        println!("{:<52} {median:8.2} us {:+8.2} us", caller.name, median - medians[0]);
    }
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::open("cuda")?;
    println!("{}\nRMS norm of bfloat16 [{ROWS}, {WIDTH}]\n", device.description());
    let graph = Graph::new()?;
    let x = graph.input("x", DType::BF16, &[None, None])?;
    let weight = graph.input("weight", DType::BF16, &[None])?;
    graph.output("out", x.rms_norm(-1, Some(&weight), 1e-5))?;
    let (program, stream) = (Program::new(&graph)?, Stream::new(&device)?);

    // As in launch.c, this leaves the primary context current.
    #[cfg(feature = "cudarc")]
    let (tracked, untracked) = {
        use warpfuse::cudarc::driver::CudaContext;
        let untracked = CudaContext::new(0)?;
        // SAFETY: this context's slices are used on one stream.
        unsafe { untracked.disable_event_tracking() };
        (CudaContext::new(0)?.new_stream()?, untracked.new_stream()?)
    };
    #[cfg(feature = "cudarc")]
    let streams = [Stream::from_cudarc(&untracked)?, Stream::from_cudarc(&tracked)?];

    report(vec![
        through_c(&graph, &stream)?,
        on_buffers(&program, &stream)?,
        #[cfg(feature = "cudarc")]
        on_slices("Program::run on cudarc's slices", &program, &untracked, &streams[0])?,
        #[cfg(feature = "cudarc")]
        on_slices(
            "Program::run on cudarc's slices, with its events",
            &program,
            &tracked,
            &streams[1],
        )?,
    ])
}
