//! CUDA graphs that cannot outlive their memory.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream, result};
use warpfuse_sys as sys;

use crate::arguments::Pointers;
use crate::error::{Result, check, fail};
use crate::in_flight::Access;
use crate::layout::Layout;
use crate::{Buffer, DType, Program, Stream, Tensor};

/// One call of a program, as a CUDA graph. See [`Program::capture`].
///
/// It borrows no tensor, so you may read and write their memory between launches.
pub struct Captured<'s> {
    graph: CudaGraph,
    scratch: Buffer<u8>,
    program: Program,
    stream: &'s Stream,
    arguments: Vec<Argument>,
    addresses: Vec<usize>,
    cuda: &'s CudaStream,
    // It is dropped after the scratch, which waits for the replays.
    _recorder: Arc<Stream>,
}

/// The private streams on which a stream's graphs were recorded. The library reports a replay's
/// index errors to those, so each is kept until its graph is gone and its last error is out.
#[derive(Debug, Default)]
pub(crate) struct Recorders(Mutex<Vec<Arc<Stream>>>);

impl Recorders {
    fn add(&self, recorder: Arc<Stream>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(recorder);
    }

    pub fn poll(&self) -> Result<()> {
        let mut recorders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for i in (0..recorders.len()).rev() {
            let finished = Arc::get_mut(&mut recorders[i]).is_some();
            recorders[i].poll()?;
            if finished {
                recorders.swap_remove(i);
            }
        }
        Ok(())
    }
}

#[derive(Debug, PartialEq)]
struct Argument(DType, Layout, sys::wf_dl_device);

impl Argument {
    fn of(tensor: &Tensor) -> Self {
        Self(tensor.memory.dtype, tensor.layout.clone(), tensor.memory.place)
    }
}

/// # Safety
///
/// The pointers come from [`Program::lend`].
unsafe fn addresses<'p>(
    inputs: &'p Pointers,
    outputs: &'p Pointers,
) -> impl Iterator<Item = usize> + 'p {
    // SAFETY: as the caller promises.
    inputs.iter().chain(outputs).map(|&tensor| unsafe { (*tensor).data.addr() })
}

impl Program {
    /// Records a call as a CUDA graph, compiling its kernels if need be, and runs nothing. The
    /// stream comes from [`Stream::from_cudarc`], and is not the default one. Event tracking may
    /// stay on, and other threads may go on using the stream.
    ///
    /// A replay's bad index is reported through `stream`: by [`Stream::poll`],
    /// [`Stream::synchronize`], a copy from a [`Buffer`], or the next capture.
    ///
    /// Scalar inputs must be on the device, where each launch reads them anew.
    ///
    /// ```no_run
    /// # use warpfuse::cudarc::driver::CudaSlice;
    /// # use warpfuse::{Program, Stream, Tensor};
    /// # fn f(step: &Program, stream: &Stream, mut state: CudaSlice<f32>) -> warpfuse::Result<()> {
    /// let mut inputs = [Tensor::new_mut(&mut state, &[64])?];
    /// let mut graph = step.capture(stream, &mut inputs, [])?;
    /// for _ in 0..100 {
    ///     graph.launch(&mut inputs, [])?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn capture<'s, 'a>(
        &self,
        stream: &'s Stream,
        mut inputs: impl AsMut<[Tensor<'a>]>,
        mut outputs: impl AsMut<[Tensor<'a>]>,
    ) -> Result<Captured<'s>> {
        let (inputs, outputs) = (inputs.as_mut(), outputs.as_mut());
        let Some(cuda) = stream.cudarc().filter(|cuda| !cuda.cu_stream().is_null()) else {
            fail!(
                Argument,
                "a capture needs Stream::from_cudarc, of a stream from CudaContext::new_stream"
            );
        };
        if stream.is_captured()? {
            fail!(Argument, "the stream is already being captured");
        }
        if let Some(i) = inputs.iter().position(|input| input.memory.place == crate::device::HOST) {
            fail!(
                Device,
                "input {i} is on the host, where a CUDA graph cannot read it anew; put it on the \
                 device"
            );
        }
        let arguments = inputs.iter().chain(&*outputs).map(Argument::of).collect();

        stream.poll_replays()?;

        // A capture takes all that is enqueued on its stream, by any thread, so it gets its own.
        let recorder = Arc::new(Stream::new(stream.device())?);
        // SAFETY: both use the device's primary context, and the recorder runs nothing. The graph
        // keeps the wrapper, but is never launched or uploaded through it.
        let recording = unsafe { cuda.context().wrap_borrowed_stream(recorder.as_raw().cast()) };

        // cudarc waits for its events as the tensors are lent, and records them as they are
        // returned. It does both on the caller's stream, so the capture holds only kernels.
        let mut made = None;
        self.lend(stream, inputs, outputs, |inputs, outputs| {
            let scratch =
                Buffer::uninitialised(stream, self.scratch_size(stream, inputs, outputs)?)?;
            recording.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
            // SAFETY: nothing runs until `launch`, which has the same tensors lent to it.
            let recorded =
                unsafe { self.enqueue(&recorder, inputs, outputs, Some(scratch.memory.get())) };
            let ended = recording.end_capture(CUgraphInstantiate_flags(0));
            recorded?;
            // SAFETY: the pointers come from `lend`.
            let addresses = unsafe { addresses(inputs, outputs) }.collect();
            made = ended?.map(|graph| (graph, scratch, addresses));
            Ok(())
        })?;
        let Some((graph, scratch, addresses)) = made else {
            fail!(Device, "the driver ended the capture with no graph");
        };
        stream.recorders.add(recorder.clone());
        let program = self.clone();
        Ok(Captured {
            graph,
            scratch,
            program,
            stream,
            arguments,
            addresses,
            cuda,
            _recorder: recorder,
        })
    }

    // Scratch from the pool would put an allocation into each launch of the graph.
    fn scratch_size(
        &self,
        stream: &Stream,
        inputs: &Pointers,
        outputs: &Pointers,
    ) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: the arrays have these lengths, and no data is read.
        unsafe {
            check(sys::wf_program_scratch_size(
                self.raw(),
                stream.device().handle.get(),
                inputs.as_ptr(),
                inputs.len(),
                outputs.as_ptr(),
                outputs.len(),
                &mut bytes,
            ))
        }?;
        Ok(bytes)
    }
}

impl Captured<'_> {
    /// Enqueues the graph on its stream. The tensors prove that its memory is still there, and lend
    /// it, so they must have the addresses and layouts of those that were captured.
    pub fn launch<'a>(
        &mut self,
        mut inputs: impl AsMut<[Tensor<'a>]>,
        mut outputs: impl AsMut<[Tensor<'a>]>,
    ) -> Result<()> {
        let (inputs, outputs) = (inputs.as_mut(), outputs.as_mut());
        self.stream.refuse_foreign_capture()?;
        let (count, captured) = (inputs.len() + outputs.len(), self.arguments.len());
        if count != captured {
            fail!(Argument, "the capture had {captured} tensors, and the launch passes {count}");
        }
        let split = inputs.len();
        let label =
            |i| if i < split { format!("input {i}") } else { format!("output {}", i - split) };
        for (i, (tensor, then)) in inputs.iter().chain(&*outputs).zip(&self.arguments).enumerate() {
            if Argument::of(tensor) != *then {
                let Argument(dtype, layout, _) = then;
                fail!(
                    Argument,
                    "{} is {tensor:?}, and was captured as {dtype} of {layout:?} on {}",
                    label(i),
                    self.stream.device().name()
                );
            }
        }
        self.scratch.memory.enter(self.stream, Access::Write)?;
        self.program.lend(self.stream, inputs, outputs, |inputs, outputs| {
            // SAFETY: the pointers come from `lend`.
            let mut now = unsafe { addresses(inputs, outputs) }.zip(&self.addresses);
            if let Some(i) = now.position(|(now, then)| now != *then) {
                fail!(Argument, "{} is not the memory that was captured; capture again", label(i));
            }
            self.cuda.context().bind_to_thread()?;
            // SAFETY: the graph and the stream are live and of one context, and the memory that the
            // graph uses is lent for this stream.
            Ok(unsafe { result::graph::launch(self.graph.cu_graph_exec(), self.cuda.cu_stream()) }?)
        })
    }
}

impl fmt::Debug for Captured<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Captured").field("arguments", &self.arguments).finish_non_exhaustive()
    }
}
