use warpfuse::half::{bf16, f16};
use warpfuse::{
    Buffer, DType, Element, ErrorCode, F8E4M3Fn, F8E5M2, Graph, Program, Result, Tensor,
};

use crate::support::{affine, assert_fails, stream};

#[test]
fn a_layout_is_accepted_exactly_if_all_its_elements_are_inside() {
    let data = [0u8; 7];
    let axes: Vec<(usize, isize)> = (1..4).flat_map(|n| (-4..5).map(move |s| (n, s))).collect();
    for (&(rows, down), &(columns, across)) in
        axes.iter().flat_map(|a| axes.iter().map(move |b| (a, b)))
    {
        for offset in 0..9 {
            let place =
                |i: usize| offset + (i / columns) as isize * down + (i % columns) as isize * across;
            let inside = (0..rows * columns).all(|i| (0..7).contains(&place(i)));
            let tensor = Tensor::strided(&data, &[rows, columns], &[down, across], offset as usize);
            assert_eq!(tensor.is_ok(), inside, "{tensor:?}");
        }
    }
}

#[test]
fn memory_too_small_for_its_shape_is_refused() -> Result<()> {
    let (mut data, shape) = ([0f32; 6], ErrorCode::Shape);
    assert_fails(Tensor::new(&data, &[7]), shape, "elements 0 to 6, and its memory has 6");
    assert_fails(Tensor::new_mut(&mut data[1..], &[2, 3]), shape, "has 5");
    assert_fails(Tensor::new(&data[..0], &[]), shape, "has 0");
    assert_fails(Tensor::new(&Buffer::<u8>::zeroed(&stream("sim"), 3)?, &[4]), shape, "has 3");
    assert_fails(Tensor::strided(&data, &[2], &[1, 1], 0), shape, "rank");
    assert_fails(Tensor::new(&data, &[1; 17]), ErrorCode::Limit, "17 axes");

    // Each of these would wrap around to fit.
    assert_fails(Tensor::new(&data, &[1 << 32, 1 << 32]), shape, "2^63");
    assert_fails(Tensor::strided(&data, &[5], &[1 << 62], 0), shape, "2^63");
    assert_fails(Tensor::strided(&data, &[3], &[isize::MIN], 0), shape, "2^63");
    assert_fails(Tensor::strided_mut(&mut data, &[2], &[1], usize::MAX), shape, "2^63");
    assert_fails(Tensor::strided(&data, &[0], &[1], usize::MAX), shape, "starts past");
    assert_fails(Tensor::new(&data, &[usize::MAX]), ErrorCode::Limit, "2^63");
    Ok(())
}

#[test]
fn strides_and_offsets_reach_the_kernel() -> Result<()> {
    let (program, sim, x, mut y) = (affine(), stream("sim"), [0f32, 1., 2., 3.], [0f32; 6]);
    let output = Tensor::strided_mut(&mut y, &[3], &[2], 1)?;
    program.run(&sim, [Tensor::strided(&x, &[3], &[-1], 3)?], [output])?;
    assert_eq!(y, [0., 7., 0., 5., 0., 3.]);
    program.run(&sim, [Tensor::strided(&x, &[6], &[0], 2)?], [Tensor::new_mut(&mut y, &[6])?])?;
    assert_eq!(y, [5.; 6]);
    program.run(&sim, [Tensor::new(&x[..0], &[0])?], [Tensor::new_mut(&mut y[..0], &[0])?])?;

    let output = Tensor::strided_mut(&mut y, &[4], &[0], 0)?;
    let result = program.run(&sim, [Tensor::new(&x, &[4])?], [output]);
    assert_fails(result, ErrorCode::Argument, "overlap itself");
    let result = program.run(&sim, [Tensor::new(&x, &[4])?], [Tensor::new_mut(&mut y, &[3])?]);
    assert_fails(result, ErrorCode::Shape, "output 0");
    Ok(())
}

#[test]
fn nothing_is_written_through_a_shared_borrow() -> Result<()> {
    let graph = Graph::new()?;
    let count = graph.input("count", DType::I32, &[])?;
    count.update(&count + 1)?;
    let (program, sim, mut count) = (Program::new(&graph)?, stream("sim"), [0]);
    // SAFETY: the bytes come from `to_bytes`.
    let loaded = unsafe { Program::from_bytes(&program.to_bytes()?, None) }?;
    for program in [program, loaded] {
        for shared in [Tensor::new(&count, &[])?, Tensor::scalar(0)] {
            assert_fails(program.run(&sim, [shared], []), ErrorCode::Argument, "writes input 0");
        }
        program.run(&sim, [Tensor::new_mut(&mut count, &[])?], [])?;
    }
    assert_eq!(count, [2]);

    let (x, y) = ([1f32], [0f32]);
    let result = affine().run(&sim, [Tensor::new(&x, &[1])?], [Tensor::new(&y, &[1])?]);
    assert_fails(result, ErrorCode::Argument, "writes output 0");
    let result = affine().run(&sim, [Tensor::placeholder(DType::F32, &[1])?], []);
    assert_fails(result, ErrorCode::Argument, "placeholder");
    Ok(())
}

#[test]
fn each_element_type_is_its_dtype() -> Result<()> {
    fn assert_means<T: Element>(element: T, expected: f64, name: &str) -> Result<()> {
        assert_eq!((T::DTYPE.to_string().as_str(), T::DTYPE.size()), (name, size_of::<T>()));
        let (graph, mut y) = (Graph::new()?, [0f64]);
        graph.output("y", graph.input("x", T::DTYPE, &[])?.astype(DType::F64))?;
        let (x, program) = ([element], Program::new(&graph)?);
        program.run(&stream("sim"), [Tensor::new(&x, &[])?], [Tensor::new_mut(&mut y, &[])?])?;
        assert_eq!(y, [expected], "{name}");
        Ok(())
    }
    assert_means(true, 1.0, "bool")?;
    assert_means(-3i8, -3.0, "int8")?;
    assert_means(-3i16, -3.0, "int16")?;
    assert_means(-3i32, -3.0, "int32")?;
    assert_means(-3i64, -3.0, "int64")?;
    assert_means(200u8, 200.0, "uint8")?;
    assert_means(3u16, 3.0, "uint16")?;
    assert_means(3u32, 3.0, "uint32")?;
    assert_means(3u64, 3.0, "uint64")?;
    assert_means(f16::from_f32(1.5), 1.5, "float16")?;
    assert_means(bf16::from_f32(1.5), 1.5, "bfloat16")?;
    assert_means(1.5f32, 1.5, "float32")?;
    assert_means(1.5f64, 1.5, "float64")?;
    assert_means(F8E4M3Fn(0x3c), 1.5, "float8_e4m3fn")?;
    assert_means(F8E5M2(0x3c), 1.0, "float8_e5m2")
}

#[test]
fn a_call_takes_scalars_and_any_number_of_arguments() -> Result<()> {
    let graph = Graph::new()?;
    let mut sum = graph.full([1], 0, DType::F32);
    for _ in 0..100 {
        sum = sum + graph.scalar_input("", DType::F64)?;
    }
    graph.output("sum", sum)?;
    let mut inputs: Vec<_> = (0..98).map(Tensor::scalar::<i16>).collect();
    inputs.extend([Tensor::scalar(true), Tensor::scalar(0.5)]);
    let mut sum = [0f32];
    Program::new(&graph)?.run(&stream("sim"), inputs, [Tensor::new_mut(&mut sum, &[1])?])?;
    assert_eq!(sum, [4754.5]);
    Ok(())
}

#[test]
fn a_buffer_copies_only_inside_itself() -> Result<()> {
    let sim = stream("sim");
    let (mut buffer, mut two) = (Buffer::<i16>::zeroed(&sim, 4)?, [9; 2]);
    buffer.write(&sim, 1, &[5, 6])?;
    buffer.read(&sim, 2, &mut two)?;
    assert_eq!((buffer.to_vec(&sim)?, two), (vec![0, 5, 6, 0], [6, 0]));
    assert_fails(buffer.write(&sim, 3, &two), ErrorCode::Shape, "2 elements at offset 3");
    assert_fails(buffer.read(&sim, 1 << 63, &mut two), ErrorCode::Shape, "do not fit");
    assert_fails(Buffer::<u64>::zeroed(&sim, 1 << 61), ErrorCode::OutOfMemory, "2^64");
    assert!(Buffer::<u64>::zeroed(&sim, 600_000)?.to_vec(&sim)?.iter().all(|&x| x == 0));
    Ok(())
}

#[test]
fn raw_memory_runs_on_a_raw_stream() -> Result<()> {
    let (sim, mut x, mut y) = (stream("sim"), [1f32, 2.], [0f32; 2]);
    // SAFETY: `sim` and the arrays outlive the call, which has ended when it returns.
    unsafe {
        let raw = warpfuse::Stream::from_raw(sim.device(), sim.as_raw());
        let tensor = |data: *mut f32, strides| {
            Tensor::from_raw_parts(sim.device(), data.cast(), DType::F32, &[2], strides)
        };
        affine().run(
            &raw,
            [tensor(x.as_mut_ptr().add(1), Some(&[-1]))?],
            [tensor(y.as_mut_ptr(), None)?],
        )?;
    }
    assert_eq!(y, [5., 3.]);
    Ok(())
}
