use std::fmt;

use warpfuse_sys as sys;

use crate::error::{Result, fail};
use crate::ffi::borrowed;

/// A Rust type whose values are the elements of a tensor.
pub trait Element: Copy + Default + Send + Sync + 'static + Sealed {
    /// The dtype with this type's bits.
    const DTYPE: DType;
}

pub trait Sealed {}

/// The bits of an 8-bit float with 4 exponent bits and no infinity.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct F8E4M3Fn(pub u8);

/// The bits of an 8-bit float with 5 exponent bits.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct F8E5M2(pub u8);

macro_rules! dtypes {
    ($($name:ident = $raw:ident for $element:ty,)*) => {
        /// The type of a tensor's elements. It prints as NumPy's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {$(
            #[doc = concat!("[`", stringify!($element), "`]")]
            $name = sys::$raw as isize,
        )*}

        impl DType {
            pub(crate) fn from_raw(raw: sys::wf_dtype) -> Result<Self> {
                match raw {
                    $(sys::$raw => Ok(Self::$name),)*
                    _ => fail!(DType, "the library's dtype {raw} is newer than this crate"),
                }
            }
        }

        $(
            impl Sealed for $element {}
            impl Element for $element {
                const DTYPE: DType = DType::$name;
            }
        )*
    };
}

dtypes! {
    Bool = WF_BOOL for bool,
    I8 = WF_INT8 for i8,
    I16 = WF_INT16 for i16,
    I32 = WF_INT32 for i32,
    I64 = WF_INT64 for i64,
    U8 = WF_UINT8 for u8,
    U16 = WF_UINT16 for u16,
    U32 = WF_UINT32 for u32,
    U64 = WF_UINT64 for u64,
    F16 = WF_FLOAT16 for half::f16,
    BF16 = WF_BFLOAT16 for half::bf16,
    F32 = WF_FLOAT32 for f32,
    F64 = WF_FLOAT64 for f64,
    F8E4M3Fn = WF_FLOAT8_E4M3FN for F8E4M3Fn,
    F8E5M2 = WF_FLOAT8_E5M2 for F8E5M2,
}

impl DType {
    /// The bytes in one element.
    pub fn size(self) -> usize {
        // SAFETY: it takes any number.
        unsafe { sys::wf_dtype_size(self.raw()) }
    }

    pub(crate) fn raw(self) -> sys::wf_dtype {
        self as sys::wf_dtype
    }

    #[inline]
    pub(crate) fn to_dl(self) -> sys::wf_dl_dtype {
        // SAFETY: it takes any number.
        unsafe { sys::wf_dtype_to_dl(self.raw()) }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the string is static.
        f.pad(unsafe { borrowed(sys::wf_dtype_name(self.raw())) })
    }
}
