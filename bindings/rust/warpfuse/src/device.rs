use std::fmt;

use warpfuse_sys as sys;

use crate::Result;
use crate::ffi::{Handle, borrowed, c_string};

/// A GPU, the CPU, or the simulator.
#[derive(Clone)]
pub struct Device {
    pub(crate) handle: Handle<sys::wf_device>,
    pub(crate) place: sys::wf_dl_device,
}

pub(crate) const HOST: sys::wf_dl_device =
    sys::wf_dl_device { device_type: sys::WF_DL_CPU, device_id: 0 };

pub(crate) const fn gpu(ordinal: i32) -> sys::wf_dl_device {
    sys::wf_dl_device { device_type: sys::WF_DL_CUDA, device_id: ordinal }
}

impl Device {
    /// Opens `"cuda"`, `"cuda:N"`, `"cpu"` or `"sim"`, which runs the GPU's kernels on host memory,
    /// slowly, and checks every access.
    pub fn open(name: &str) -> Result<Self> {
        let name = c_string(name)?;
        // SAFETY: the name outlives the call.
        unsafe {
            let handle = Handle::create(|device| sys::wf_device_open(name.as_ptr(), device))?;
            Ok(Self { place: sys::wf_device_to_dl(handle.get()), handle })
        }
    }

    /// The name that opens this device, such as `"cuda:0"`.
    pub fn name(&self) -> &str {
        // SAFETY: the string lasts as long as the handle.
        unsafe { borrowed(sys::wf_device_name(self.handle.get())) }
    }

    /// The card, its architecture and its memory, for people to read.
    pub fn description(&self) -> &str {
        // SAFETY: the string lasts as long as the handle.
        unsafe { borrowed(sys::wf_device_description(self.handle.get())) }
    }

    /// The architecture that its kernels are made for, such as `"sm_90a"`.
    pub fn target(&self) -> &str {
        // SAFETY: the string lasts as long as the handle.
        unsafe { borrowed(sys::wf_device_target(self.handle.get())) }
    }

    /// Such a device has finished its work when a call returns, so it may use borrowed slices.
    #[inline]
    pub(crate) fn is_host(&self) -> bool {
        self.place == HOST
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
