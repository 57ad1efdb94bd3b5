//! The op table, as methods of `Value` and, for ops that need no tensor, of `Graph`.

/// Calls an op's C function with the graph, these arguments, and a place for the result. A list of
/// operands that is named after `op` becomes an array of handles.
macro_rules! op {
    ($graph:expr, |$op:ident $(, $list:ident)?| $function:ident($($argument:expr),*)) => {
        // SAFETY: the `Op` holds the operands, and each array is passed with its own length.
        unsafe {
            $graph.apply(|$op, result| {
                $(let $list = $op.many($list)?;)?
                Ok(sys::$function($op.graph, $($argument,)* result))
            })
        }
    };
}

mod composites;
mod indexing;
mod sources;
mod table;
mod views;

pub use composites::Gelu;
pub use indexing::OutOfRange;
