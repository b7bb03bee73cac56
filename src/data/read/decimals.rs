//! Numbers in a table, where a comma or a point may stand before the decimals or between the thousands.

/// The mark before the decimals, if this cell alone shows it. `0,5` does, and `1,234` does not.
pub fn decimal_mark(cell: &str) -> Option<char> {
    let last = cell.rfind([',', '.'])?;
    let before = &cell[..last];
    let mark = char::from(cell.as_bytes()[last]);
    let after = &cell[last + 1..];
    if before.contains(mark) {
        return Some(if mark == ',' { '.' } else { ',' });
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let whole = before.trim_start_matches(['-', '+']);
    let could_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && after.len() == 3;
    (!(could_group && is_digits(whole) && is_digits(after))).then_some(mark)
}

pub fn is_ambiguous(cell: &str) -> bool {
    cell.contains([',', '.']) && decimal_mark(cell).is_none()
}

/// `usual` is the table's decimal mark, for a cell that does not show its own.
pub fn number(cell: &str, usual: char) -> Option<f64> {
    let cell = cell.trim();
    let parsed = if usual == '.' && !cell.contains(',') { cell.parse().ok() } else { None };
    let parsed = parsed.or_else(|| {
        let mark = decimal_mark(cell).unwrap_or(usual);
        let (whole, decimals) = cell.split_once(mark).unwrap_or((cell, ""));
        let mut groups = whole.split([',', '.']);
        let is_sound = groups.by_ref().skip(1).all(|group| group.len() == 3);
        let plain = whole.replace([',', '.'], "") + if decimals.is_empty() { "" } else { "." } + decimals;
        plain.parse().ok().filter(|_| is_sound)
    });
    parsed.filter(|value: &f64| (*value as f32).is_finite())
}
