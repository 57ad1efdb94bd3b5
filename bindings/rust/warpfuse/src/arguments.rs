//! Tensors as the C interface takes them.

use std::ptr;

use warpfuse_sys as sys;

use crate::in_flight::Access;
use crate::tensor::Source;
use crate::{Result, Stream, Tensor};

/// A call with no more arguments than this allocates nothing.
const INLINE_ARGUMENTS: usize = 64;

pub(crate) type Pointers = [*const sys::wf_tensor];

/// Gives `launch` the inputs and the outputs, ordered after other streams' conflicting uses of
/// them. Work that it enqueues on `stream` is ordered before their next conflicting use, and their
/// end.
pub(crate) fn lend<'a>(
    stream: &Stream,
    inputs: &mut [Tensor<'a>],
    updated: &[bool],
    outputs: &mut [Tensor<'a>],
    mut launch: impl FnMut(&Pointers, &Pointers) -> Result<()>,
) -> Result<()> {
    let (split, count) = (inputs.len(), inputs.len() + outputs.len());
    let (mut inline, mut spilled) = ([ptr::null(); INLINE_ARGUMENTS], Vec::new());
    let pointers = inline.get_mut(..count).unwrap_or_else(|| {
        spilled.resize(count, ptr::null());
        &mut spilled
    });
    let access = |i| if updated.get(i) == Some(&false) { Access::Read } else { Access::Write };
    let inputs = inputs.iter_mut().enumerate().map(|(i, tensor)| (tensor, access(i)));
    let tensors = inputs.chain(outputs.iter_mut().map(|tensor| (tensor, Access::Write)));
    lend_each(stream, tensors, pointers, 0, &mut |all| launch(&all[..split], &all[split..]))
}

// Each frame keeps one tensor's description, and cudarc's guard, until the launch has returned.
fn lend_each<'t, 'a: 't>(
    stream: &Stream,
    mut tensors: impl Iterator<Item = (&'t mut Tensor<'a>, Access)>,
    pointers: &mut Pointers,
    position: usize,
    launch: &mut dyn FnMut(&Pointers) -> Result<()>,
) -> Result<()> {
    let Some((tensor, access)) = tensors.next() else {
        return launch(pointers);
    };
    let Tensor { memory, layout, .. } = tensor;
    let next = |raw: sys::wf_tensor| {
        pointers[position] = &raw;
        lend_each(stream, tensors, pointers, position + 1, launch)
    };
    let raw = memory.describe(layout);
    match memory.source {
        Source::Buffer(buffer) => buffer.enter(stream, access).and_then(|()| next(raw)),
        #[cfg(feature = "cudarc")]
        Source::Cudarc(ref mut view) => {
            view.lend(stream, access, |data| next(sys::wf_tensor { data, ..raw }))
        }
        _ => next(raw),
    }
}

/// Gives `query` the tensors, whose device memory it must not touch.
pub(crate) fn describe<R>(tensors: &[Tensor], query: impl FnOnce(&Pointers) -> R) -> R {
    let describe = |tensor: &Tensor| {
        let raw = tensor.memory.describe(&tensor.layout);
        #[cfg(feature = "cudarc")]
        if let Source::Cudarc(view) = &tensor.memory.source {
            return sys::wf_tensor { data: view.address(), ..raw };
        }
        raw
    };
    let raw: Vec<_> = tensors.iter().map(describe).collect();
    query(&raw.iter().map(ptr::from_ref).collect::<Vec<_>>())
}
