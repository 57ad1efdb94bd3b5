use std::ptr;
use std::sync::Arc;

use warpfuse_sys as sys;

use crate::arguments::{self, Pointers};
use crate::error::{Result, check, fail};
use crate::ffi::{Handle, c_string};
use crate::in_flight::{Access, InFlight};
use crate::tensor::Source;
use crate::{Graph, Options, Plan, Stream, Tensor};

/// A finished graph, with its plans and kernels. It runs on any device, from any number of threads.
///
/// Clones share the kernels. Dropping the last one waits for the streams on which they have run.
#[derive(Clone, Debug)]
pub struct Program(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    handle: InFlight<sys::wf_program>,
    /// For each input, whether a call writes it.
    updated: Vec<bool>,
}

impl Program {
    /// A program for the graph as it is now. It compiles nothing yet.
    pub fn new(graph: &Graph) -> Result<Self> {
        Self::with_options(graph, &Options::new()?)
    }

    /// As [`new`](Self::new), with a copy of `options`.
    pub fn with_options(graph: &Graph, options: &Options) -> Result<Self> {
        // SAFETY: the graph and the options are live.
        Self::adopt(unsafe {
            Handle::create(|program| {
                sys::wf_program_create(graph.0.get(), options.0.get(), program)
            })
        }?)
    }

    // It asks the program's own graph, since another thread may add an update to the caller's.
    pub(crate) fn adopt(handle: Handle<sys::wf_program>) -> Result<Self> {
        let handle = InFlight::new(handle);
        let inputs = graph_of(&handle)?.inputs()?;
        let updated = inputs.iter().map(|input| input.update.is_some()).collect();
        Ok(Self(Arc::new(Shared { handle, updated })))
    }

    pub(crate) fn raw(&self) -> *const sys::wf_program {
        self.0.handle.get()
    }

    /// A copy of the graph that it was made from, which describes its inputs and outputs.
    pub fn graph(&self) -> Result<Graph> {
        graph_of(&self.0.handle)
    }

    /// The shape that each output has for these inputs. It reads no device memory.
    pub fn output_shapes(&self, inputs: &[Tensor]) -> Result<Vec<Vec<usize>>> {
        let program = self.raw();
        // SAFETY: each shape has room for its output's rank.
        unsafe {
            let count = sys::wf_program_output_count(program);
            let room = |i| vec![0; sys::wf_program_output_rank(program, i)];
            let mut shapes: Vec<Vec<i64>> = (0..count).map(room).collect();
            let to: Vec<_> = shapes.iter_mut().map(|shape| shape.as_mut_ptr()).collect();
            arguments::describe(inputs, |inputs| {
                check(sys::wf_program_output_shapes(
                    program,
                    inputs.as_ptr(),
                    inputs.len(),
                    to.as_ptr(),
                    count,
                ))
            })?;
            let sizes = |shape: Vec<i64>| shape.into_iter().map(|size| size as usize).collect();
            Ok(shapes.into_iter().map(sizes).collect())
        }
    }

    /// Enqueues the kernels on the stream, and returns without waiting for them. `inputs` and
    /// `outputs` are arrays or vectors of tensors, or mutable references to them.
    ///
    /// The first call with new shapes, strides or alignments makes a plan and compiles what the
    /// process lacks. Later calls only enqueue.
    pub fn run<'a>(
        &self,
        stream: &Stream,
        mut inputs: impl AsMut<[Tensor<'a>]>,
        mut outputs: impl AsMut<[Tensor<'a>]>,
    ) -> Result<()> {
        #[cfg(feature = "cudarc")]
        stream.refuse_foreign_capture()?;
        self.lend(stream, inputs.as_mut(), outputs.as_mut(), |inputs, outputs| {
            // SAFETY: the tensors are lent for this stream.
            unsafe { self.enqueue(stream, inputs, outputs, None) }
        })
    }

    /// What a call would launch on `target`: a device's name, or an architecture such as
    /// `"sm_90a"`, which needs no GPU. It runs nothing. `None` stands for dense, aligned outputs.
    ///
    /// ```
    /// use warpfuse::{DType, Graph, Program, Tensor};
    ///
    /// let graph = Graph::new()?;
    /// graph.output("y", graph.input("x", DType::F16, &[None, None])?.softmax(-1))?;
    /// let x = Tensor::placeholder(DType::F16, &[1024, 4096])?;
    /// let plan = Program::new(&graph)?.explain("sm_90a", &[x], None)?;
    /// println!("{plan}");
    /// assert_eq!(plan.kernels()[0].family()?, "row");
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    pub fn explain(
        &self,
        target: &str,
        inputs: &[Tensor],
        outputs: Option<&[Tensor]>,
    ) -> Result<Plan> {
        let (program, target) = (self.raw(), c_string(target)?);
        let explain = |inputs: &Pointers, outputs, count| {
            // SAFETY: the arrays have these lengths, and no device memory is read.
            unsafe {
                Handle::create(|plan| {
                    sys::wf_program_explain(
                        program,
                        target.as_ptr(),
                        inputs.as_ptr(),
                        inputs.len(),
                        outputs,
                        count,
                        plan,
                    )
                })
            }
        };
        let plan = arguments::describe(inputs, |inputs| match outputs {
            Some(outputs) => {
                arguments::describe(outputs, |raw| explain(inputs, raw.as_ptr(), raw.len()))
            }
            None => explain(inputs, ptr::null(), 0),
        });
        plan.map(Plan)
    }

    /// The plan for this call, with its kernels timed on the stream's device, `cpu` or a GPU. It
    /// waits for the stream, and changes no tensor.
    ///
    /// ```
    /// use warpfuse::{DType, Device, Graph, Program, Stream, Tensor};
    ///
    /// let graph = Graph::new()?;
    /// graph.output("y", graph.input("x", DType::F32, &[None])? * 2.0)?;
    /// let stream = Stream::new(&Device::open("cpu")?)?;
    /// let (x, mut y) = ([1f32; 64], [0f32; 64]);
    /// let (inputs, outputs) = ([Tensor::new(&x, &[64])?], [Tensor::new_mut(&mut y, &[64])?]);
    /// let plan = Program::new(&graph)?.profile(&stream, inputs, outputs)?;
    ///
    /// let kernel = plan.kernels()[0];
    /// assert_eq!(kernel.copy_share()?, kernel.bandwidth()? / plan.copy_bandwidth()?);
    /// assert!(!kernel.time()?.is_zero() && !plan.time()?.is_zero());
    /// assert!(plan.to_html()?.contains(kernel.name()?));
    /// assert_eq!(y, [0.0; 64]);
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    pub fn profile<'a>(
        &self,
        stream: &Stream,
        mut inputs: impl AsMut<[Tensor<'a>]>,
        mut outputs: impl AsMut<[Tensor<'a>]>,
    ) -> Result<Plan> {
        let options = sys::wf_run_options {
            struct_size: size_of::<sys::wf_run_options>(),
            stream: stream.as_raw(),
            ..Default::default()
        };
        #[cfg(feature = "cudarc")]
        stream.refuse_foreign_capture()?;
        let mut profiled = None;
        self.lend(stream, inputs.as_mut(), outputs.as_mut(), |inputs, outputs| {
            // SAFETY: the tensors are lent for this stream.
            profiled = Some(unsafe {
                Handle::create(|plan| {
                    sys::wf_program_profile(
                        self.raw(),
                        stream.device().handle.get(),
                        inputs.as_ptr(),
                        inputs.len(),
                        outputs.as_ptr(),
                        outputs.len(),
                        &options,
                        plan,
                    )
                })
            }?);
            Ok(())
        })?;
        Ok(Plan(profiled.expect("a loan that succeeds has made its call")))
    }

    /// Checks what the library cannot know, and then does as [`arguments::lend`].
    pub(crate) fn lend<'a>(
        &self,
        stream: &Stream,
        inputs: &mut [Tensor<'a>],
        outputs: &mut [Tensor<'a>],
        launch: impl FnMut(&Pointers, &Pointers) -> Result<()>,
    ) -> Result<()> {
        let updated = &self.0.updated;
        if inputs.len() != updated.len() {
            let (count, plural) = (updated.len(), if updated.len() == 1 { "" } else { "s" });
            fail!(
                Argument,
                "the program has {count} input{plural}, and the call passes {}",
                inputs.len()
            );
        }
        for (i, tensor) in inputs.iter().enumerate() {
            check_use(tensor, "input", i, updated[i])?;
        }
        for (i, tensor) in outputs.iter().enumerate() {
            check_use(tensor, "output", i, true)?;
        }
        self.0.handle.enter(stream, Access::Read)?;
        arguments::lend(stream, inputs, updated, outputs, launch)
    }

    /// # Safety
    ///
    /// The tensors come from [`Self::lend`] for the stream that will run the kernels, and `scratch`
    /// lasts as long as they do.
    pub(crate) unsafe fn enqueue(
        &self,
        stream: &Stream,
        inputs: &Pointers,
        outputs: &Pointers,
        scratch: Option<*mut sys::wf_buffer>,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            let (scratch, scratch_size) = scratch.map_or((ptr::null_mut(), 0), |buffer| {
                (sys::wf_buffer_data(buffer), sys::wf_buffer_size(buffer))
            });
            let options = sys::wf_run_options {
                struct_size: size_of::<sys::wf_run_options>(),
                stream: stream.as_raw(),
                scratch,
                scratch_size,
                ..Default::default()
            };
            check(sys::wf_program_run(
                self.raw(),
                stream.device().handle.get(),
                inputs.as_ptr(),
                inputs.len(),
                outputs.as_ptr(),
                outputs.len(),
                &options,
            ))
        }
    }
}

fn graph_of(program: &InFlight<sys::wf_program>) -> Result<Graph> {
    // SAFETY: the program is live.
    unsafe { Handle::create(|graph| sys::wf_program_graph(program.get(), graph)) }.map(Graph)
}

#[inline]
fn check_use(tensor: &Tensor, noun: &str, position: usize, written: bool) -> Result<()> {
    if matches!(tensor.memory.source, Source::Placeholder) {
        fail!(Argument, "{noun} {position} is a placeholder, which has no memory to run on");
    }
    if written && tensor.access != Access::Write {
        fail!(
            Argument,
            "the program writes {noun} {position}, which is not borrowed mutably; make it with \
             Tensor::new_mut or Tensor::strided_mut"
        );
    }
    Ok(())
}
