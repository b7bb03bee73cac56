pub fn open(_: &super::arguments::Setup) -> anyhow::Result<()> {
    Ok(())
}
