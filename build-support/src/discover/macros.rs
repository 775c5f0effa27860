//! Reads `#define` lines from a C header, without a preprocessor.

/// What follows the word on each line that is a `#word` directive.
fn directives<'a>(header: &'a str, word: &'static str) -> impl Iterator<Item = &'a str> {
    let lines = header.trim_start_matches('\u{feff}').split('\n');
    lines.filter_map(move |line| {
        line.trim_ascii().strip_prefix('#')?.trim_ascii().strip_prefix(word)
    })
}

/// The replacement text of the first `#define name …`, without a trailing comment.
pub(crate) fn text<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    directives(header, "define").find_map(|rest| {
        let value = rest.strip_prefix([' ', '\t'])?.trim_ascii().strip_prefix(name)?;
        let comment = [value.find("//"), value.find("/*")].into_iter().flatten().min();
        (value.is_empty() || value.starts_with([' ', '\t']))
            .then(|| value[..comment.unwrap_or(value.len())].trim())
    })
}

/// The value of a macro that is a decimal number, perhaps in brackets or with a suffix.
pub(crate) fn number(header: &str, name: &str) -> Option<u32> {
    let value = text(header, name)?.trim_matches(['(', ')', ' ']);
    crate::text::digits(value.trim_end_matches(['u', 'U', 'l', 'L']))
}

/// Whether the header has an `#include` line for `other`.
pub(crate) fn includes(header: &str, other: &str) -> bool {
    directives(header, "include").any(|rest| rest.split(['"', '<', '>']).nth(1) == Some(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_as_vendors_write_them() {
        for (header, expected) in [
            ("#define V 13000\n", Some(13000)),
            ("  #  define\tV   (12U) // twelve\r\n", Some(12)),
            ("\u{feff}#define V 7 /* seven */", Some(7)),
            ("/* V is the version */\n#define V_MAJOR 1\n#define MY_V 2\n#define V 3\n", Some(3)),
            ("// #define V 1\n", None),
            ("#define V(x) 1\n", None),
            ("#define V (A * 1000)\n", None),
            ("#define V 99999999999\n", None),
        ] {
            assert_eq!(number(header, "V"), expected, "{header:?}");
        }
    }

    #[test]
    fn sees_includes_and_not_mentions() {
        assert!(includes("# include \"crt/a.h\"\n", "crt/a.h"));
        assert!(includes("#include <a.h> // why\n", "a.h"));
        assert!(!includes("/* see a.h */\n#include <data.h>\n", "a.h"));
    }
}
