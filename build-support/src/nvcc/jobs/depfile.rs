//! Reads the Makefile rule in which nvcc lists what a source included.

/// The name given to nvcc for the rule's target, so that no path can be mistaken for its end.
pub(crate) const TARGET: &str = "rigup-output";

/// The prerequisites of the first rule. `None` if there is no rule.
///
/// nvcc escapes spaces and nothing else; a compiler cache may rewrite the file in GCC's way, which
/// also escapes `#`. Any other backslash is part of a Windows path.
pub(crate) fn parse(text: &str) -> Option<Vec<String>> {
    let start = [" : ", ": ", ":\\"]
        .iter()
        .find_map(|colon| Some(text.find(colon)? + colon.find(':')? + 1))?;
    let mut paths = vec![String::new()];
    let mut chars = text[start..].chars().filter(|&c| c != '\r').peekable();
    while let Some(c) = chars.next() {
        let escaped =
            if c == '\\' { chars.next_if(|next| [' ', '#', '\n'].contains(next)) } else { None };
        match (c, escaped) {
            ('\n', _) => break,
            (' ' | '\t', _) | (_, Some('\n')) => paths.push(String::new()),
            (c, escaped) => paths.last_mut()?.push(escaped.unwrap_or(c)),
        }
    }
    paths.retain(|path| !path.is_empty());
    Some(paths)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_odd_paths() {
        let text = "out : a\\ b/s.cu \\\n    a,b/é.h \\\r\n    C:\\x\\h.h a#b.h a\\#c.h\n\nh.h:\n";
        assert_eq!(parse(text).unwrap(), ["a b/s.cu", "a,b/é.h", "C:\\x\\h.h", "a#b.h", "a#c.h"]);
        assert_eq!(parse("no rule"), None);
    }
}
