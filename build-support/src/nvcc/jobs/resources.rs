//! Reads the registers and the spills of each kernel from what ptxas prints.

/// The flag that makes ptxas print them.
pub(super) const FLAG: &str = "-Xptxas=-v";

/// What one kernel takes on one architecture.
#[derive(Debug, Default, PartialEq)]
pub(in crate::nvcc) struct Resources<'a> {
    /// Its symbol.
    pub(in crate::nvcc) kernel: &'a str,
    pub(in crate::nvcc) architecture: &'a str,
    pub(in crate::nvcc) registers: u32,
    /// The bytes that it stores because it has too few registers.
    pub(in crate::nvcc) spilled_bytes: u32,
    pub(in crate::nvcc) shared_bytes: u32,
}

/// `log` without the lines that [`FLAG`] causes.
pub(in crate::nvcc) fn remove(log: &str) -> String {
    // ptxas gives some of its warnings as information too, such as "Potential Performance Loss".
    const SIGNS: [&str; 5] =
        ["bytes gmem", ": Compiling entry", ": Function properties", ": Used ", ": Compile time"];
    let is_info = |line: &str| {
        line.starts_with("ptxas info") && SIGNS.iter().any(|sign| line.contains(sign))
            || line.contains("bytes stack frame,")
    };
    log.split_inclusive('\n').filter(|line| !is_info(line)).collect()
}

pub(in crate::nvcc) fn parse(log: &str) -> Vec<Resources<'_>> {
    let each = log.split("Compiling entry function '").skip(1).filter_map(|text| {
        let mut quoted = text.split('\'');
        let (kernel, architecture) = (quoted.next()?, quoted.nth(1)?);
        // The functions that the kernel calls have properties too.
        let properties = text.split_once(&format!("Function properties for {kernel}"))?.1;
        let used = text.split_once(": Used ")?.1.lines().next()?;
        Some(Resources {
            kernel,
            architecture,
            registers: number_before(used, " registers"),
            spilled_bytes: number_before(properties, " bytes spill stores"),
            shared_bytes: number_before(used, " bytes smem"),
        })
    });
    each.collect()
}

/// ptxas leaves out some of the figures that are 0.
fn number_before(text: &str, words: &str) -> u32 {
    let word = text.split_once(words).and_then(|(before, _)| before.rsplit(' ').next());
    word.and_then(|word| word.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_read_and_warnings_stay() {
        let log = "ptxas info    : Compiling entry function 'a' for 'sm_90a'\n\
            ptxas info    : Function properties for a\n    \
            64 bytes stack frame, 48 bytes spill stores, 52 bytes spill loads\n\
            ptxas info    : (C7508) a remark\n\
            ptxas info    : Used 32 registers, used 1 barriers, 400 bytes smem\n\
            ptxas info    : Function properties for callee\n    \
            8 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads\n";
        let (kernel, architecture) = ("a", "sm_90a");
        let expected =
            Resources { kernel, architecture, registers: 32, spilled_bytes: 48, shared_bytes: 400 };
        assert_eq!(parse(log), [expected]);
        assert_eq!(remove(log), "ptxas info    : (C7508) a remark\n");
    }
}
