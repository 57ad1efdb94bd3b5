use warpfuse::{DType, Device, ErrorCode, Graph, Program, Result, Stream};

pub fn stream(device: &str) -> Stream {
    Stream::new(&Device::open(device).unwrap()).unwrap()
}

/// `y = 2 * x + 1`, for vectors of float32.
pub fn affine() -> Program {
    let graph = Graph::new().unwrap();
    let x = graph.input("x", DType::F32, &[None]).unwrap();
    graph.output("y", 2.0 * x + 1.0).unwrap();
    Program::new(&graph).unwrap()
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, code: ErrorCode, text: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == code && error.message().contains(text), "{error:?}");
}
