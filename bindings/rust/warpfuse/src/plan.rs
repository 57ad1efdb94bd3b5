use std::time::Duration;
use std::{fmt, ptr};

use warpfuse_sys as sys;

use crate::error::{Result, check};
use crate::ffi::{Handle, borrowed, c_string};

/// The kernels that one call would launch. It prints as a report for people to read.
#[derive(Clone, Debug)]
pub struct Plan(pub(crate) Handle<sys::wf_plan>);

/// One kernel of a [`Plan`].
#[derive(Clone, Copy, Debug)]
pub struct Kernel<'a> {
    plan: &'a Plan,
    position: usize,
}

impl Plan {
    /// The kernels, in launch order.
    pub fn kernels(&self) -> Vec<Kernel<'_>> {
        // SAFETY: the plan is live.
        let count = unsafe { sys::wf_plan_kernel_count(self.0.get()) };
        (0..count).map(|position| Kernel { plan: self, position }).collect()
    }

    /// The bytes of scratch memory that the call needs.
    pub fn scratch_size(&self) -> usize {
        // SAFETY: the plan is live.
        unsafe { sys::wf_plan_scratch_size(self.0.get()) }
    }

    /// The report as HTML, with a picture of the graph and each kernel's source.
    pub fn to_html(&self) -> Result<String> {
        // SAFETY: the plan is live.
        Ok(unsafe { Handle::create(|text| sys::wf_plan_to_html(self.0.get(), text)) }?.string())
    }

    /// Of the whole call, for a plan from [`Program::profile`](crate::Program::profile).
    pub fn time(&self) -> Result<Duration> {
        self.measurement("seconds").map(Duration::from_secs_f64)
    }

    /// The bytes that a large copy reads and writes in a second, for a profiled plan.
    pub fn copy_bandwidth(&self) -> Result<f64> {
        self.measurement("copy_bandwidth")
    }

    fn measurement(&self, key: &str) -> Result<f64> {
        let (key, mut value) = (c_string(key)?, 0.0);
        // SAFETY: the key outlives the call.
        unsafe { check(sys::wf_plan_measurement(self.0.get(), key.as_ptr(), &mut value)) }?;
        Ok(value)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the string lasts as long as the plan.
        f.write_str(unsafe { borrowed(sys::wf_plan_report(self.0.get())) })
    }
}

macro_rules! properties {
    ($get:ident -> $type:ty { $($key:ident: $summary:literal)* }) => {$(
        #[doc = $summary]
        pub fn $key(&self) -> Result<$type> {
            self.$get(stringify!($key))
        }
    )*};
}

impl<'a> Kernel<'a> {
    properties!(text -> &'a str {
        name: "The name that a profiler shows after `wf_`."
        family: "Its kind, such as `row`."
        reason: "Why it is not part of another kernel."
        region: "What it computes."
        source: "Its CUDA C++."
        ptx: "Its PTX. This needs NVRTC."
    });

    properties!(number -> u64 {
        blocks: "The blocks of its grid."
        threads: "The threads of each block."
        shared_bytes: "The shared memory of each block."
        bytes: "The bytes that it reads and writes in device memory."
        registers: "The registers of each thread. This needs NVRTC."
        spill_bytes: "The bytes that each thread spills. This needs NVRTC."
    });

    properties!(measurement -> f64 {
        bandwidth: "Its bytes over its seconds, in a profiled plan."
        copy_share: "Its bandwidth over that of a copy, in a profiled plan."
    });

    /// Alone and from an empty cache, in a profiled plan.
    pub fn time(&self) -> Result<Duration> {
        self.measurement("seconds").map(Duration::from_secs_f64)
    }

    /// Its schedule, as fields and values that [`Options::schedule`](crate::Options::schedule)
    /// takes.
    pub fn schedule(&self) -> Result<Vec<(&'a str, &'a str)>> {
        let pairs = self.text("schedule")?.split_whitespace();
        Ok(pairs.filter_map(|pair| pair.split_once('=')).collect())
    }

    /// The names of the lowering passes, in order.
    pub fn passes(&self) -> Result<Vec<&'a str>> {
        Ok(self.text("passes")?.split_whitespace().collect())
    }

    /// The kernel IR after one of the [`passes`](Self::passes).
    pub fn ir(&self, pass: &str) -> Result<&'a str> {
        self.text(&format!("ir.{pass}"))
    }

    fn text(&self, key: &str) -> Result<&'a str> {
        let (plan, key, mut text) = (self.plan.0.get(), c_string(key)?, ptr::null());
        // SAFETY: the string lasts as long as the plan.
        unsafe {
            check(sys::wf_plan_kernel_text(plan, self.position, key.as_ptr(), &mut text))?;
            Ok(borrowed(text))
        }
    }

    fn number(&self, key: &str) -> Result<u64> {
        let (plan, key, mut number) = (self.plan.0.get(), c_string(key)?, 0);
        // SAFETY: the key outlives the call.
        unsafe {
            check(sys::wf_plan_kernel_number(plan, self.position, key.as_ptr(), &mut number))
        }?;
        Ok(number as u64)
    }

    fn measurement(&self, key: &str) -> Result<f64> {
        let (plan, key, mut value) = (self.plan.0.get(), c_string(key)?, 0.0);
        // SAFETY: the key outlives the call.
        unsafe {
            check(sys::wf_plan_kernel_measurement(plan, self.position, key.as_ptr(), &mut value))
        }?;
        Ok(value)
    }
}
