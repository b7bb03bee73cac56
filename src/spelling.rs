//! Forgiving comparison of the names that users type.

/// Lower case without separators, so that `Batch_Norm` and `batchnorm` are one name.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '-' | '_') && !c.is_whitespace()).flat_map(char::to_lowercase).collect()
}

/// The known name that `typed` most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = fold(&excerpt(typed));
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&typed, &fold(name)), name));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// As much of a user's text as fits in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const NAMED: usize = 3;
    let first: Vec<String> = names.iter().take(NAMED).map(|name| excerpt(name.as_ref())).collect();
    let more = names.len().checked_sub(NAMED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    first.join(", ") + &more.unwrap_or_default()
}
