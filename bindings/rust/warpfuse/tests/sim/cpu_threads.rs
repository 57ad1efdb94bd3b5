use warpfuse::{ErrorCode, Result, cpu};

#[test]
fn the_count_of_threads_is_set_and_restored() -> Result<()> {
    let default = cpu::threads()?;
    cpu::set_threads(77)?;
    for count in [1025, usize::MAX] {
        assert_eq!(cpu::set_threads(count).unwrap_err().code(), ErrorCode::Argument);
    }
    assert_eq!(cpu::threads()?, 77);
    cpu::set_threads(0)?;
    assert_eq!(cpu::threads()?, default);
    Ok(())
}
