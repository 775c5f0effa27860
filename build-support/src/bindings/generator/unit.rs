//! Parses C with libclang, and says what it read and which functions it found.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString, c_uint};
use std::ops::Range;
use std::ptr::null_mut;

use clang_sys::*;

use crate::bindings::table::Function;
use crate::digest::{Digest, digest};
use crate::error::Error;

/// A parsed header, with all that it includes.
pub(super) struct Unit {
    index: CXIndex,
    unit: CXTranslationUnit,
}

/// A header's text, and where its declarations are in it.
#[derive(Default)]
pub(super) struct Outline {
    pub(super) text: Vec<u8>,
    pub(super) is_system: bool,
    pub(super) functions: Vec<Range<usize>>,
    pub(super) others: Vec<Range<usize>>,
}

impl Unit {
    /// Parses `source` as the file `path`. libclang must be loaded on this thread. The error is the
    /// first one that libclang reports.
    pub(super) fn parse(path: &str, source: &str, args: &[String]) -> Result<Self, Error> {
        let c_string = |text: &str| {
            CString::new(text).map_err(|_| Error::input(format!("{text:?} has a NUL character")))
        };
        let (path, contents) = (c_string(path)?, c_string(source)?);
        let args = args.iter().map(|arg| c_string(arg)).collect::<Result<Vec<_>, _>>()?;
        let pointers = Vec::from_iter(args.iter().map(|arg| arg.as_ptr()));
        let mut file = CXUnsavedFile {
            Filename: path.as_ptr(),
            Contents: contents.as_ptr(),
            Length: source.len() as _,
        };
        // SAFETY: each pointer leads to a C string, or to as many items as the number beside it says.
        // libclang copies what it keeps.
        let parsed = unsafe {
            let index = clang_createIndex(0, 0);
            let (args, count) = (pointers.as_ptr(), pointers.len() as _);
            let options = CXTranslationUnit_DetailedPreprocessingRecord;
            let unit = clang_parseTranslationUnit(
                index,
                path.as_ptr(),
                args,
                count,
                &mut file,
                1,
                options,
            );
            Self { index, unit }
        };
        if parsed.unit.is_null() {
            return Err(Error::build(format!("libclang refuses the arguments {args:?}")));
        }
        parsed.first_error().map_or(Ok(parsed), |error| Err(Error::build(error)))
    }

    fn first_error(&self) -> Option<String> {
        // SAFETY: the unit is alive, the index is in range, and each diagnostic is freed after its last use.
        unsafe {
            (0..clang_getNumDiagnostics(self.unit)).find_map(|index| {
                let diagnostic = clang_getDiagnostic(self.unit, index);
                let is_error = clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error;
                let options = clang_defaultDiagnosticDisplayOptions();
                let message = is_error.then(|| text(clang_formatDiagnostic(diagnostic, options)));
                clang_disposeDiagnostic(diagnostic);
                message
            })
        }
    }

    /// The path of each header that was included, in order, with a digest of the text that libclang
    /// read and of the parts that its conditions skipped.
    pub(super) fn inputs(&self) -> Vec<(String, Digest)> {
        extern "C" fn collect(
            file: CXFile,
            _: *mut CXSourceLocation,
            depth: c_uint,
            to: CXClientData,
        ) {
            if depth > 0 {
                // SAFETY: `to` is the vector below, which nothing else uses during the visit.
                unsafe { (*to.cast::<Vec<CXFile>>()).push(file) };
            }
        }
        let mut files: Vec<CXFile> = Vec::new();
        // SAFETY: the unit is alive, and owns the files and their contents. The list of ranges is
        // freed after its last use.
        unsafe {
            clang_getInclusions(self.unit, collect, (&raw mut files).cast());
            let describe = |file| {
                let content = digest(self.contents(file));
                let list = clang_getSkippedRanges(self.unit, file);
                let ranges = slice((*list).ranges, (*list).count as usize).iter();
                let ends =
                    ranges.map(|&range| [clang_getRangeStart(range), clang_getRangeEnd(range)]);
                let skipped = Vec::from_iter(ends.flatten().map(|end| position(end).1));
                clang_disposeSourceRangeList(list);
                (text(clang_getFileName(file)), digest(format!("{content} {skipped:?}")))
            };
            files.into_iter().map(describe).collect()
        }
    }

    /// The uses of macros and the other work of the preprocessor, and then the declarations.
    fn cursors(&self) -> Vec<CXCursor> {
        extern "C" fn collect(
            cursor: CXCursor,
            _: CXCursor,
            to: CXClientData,
        ) -> CXChildVisitResult {
            // SAFETY: `to` is the vector below, which nothing else uses during the visit.
            unsafe { (*to.cast::<Vec<CXCursor>>()).push(cursor) };
            CXChildVisit_Continue
        }
        let mut cursors: Vec<CXCursor> = Vec::new();
        // SAFETY: the unit is alive.
        unsafe {
            let root = clang_getTranslationUnitCursor(self.unit);
            clang_visitChildren(root, collect, (&raw mut cursors).cast());
        }
        cursors
    }

    /// The outline of each file that declares anything, by its path.
    pub(super) fn outlines(&self) -> BTreeMap<String, Outline> {
        let mut outlines = BTreeMap::new();
        let mut macro_ends = HashMap::new();
        for cursor in self.cursors() {
            // SAFETY: the unit is alive, so its cursors and files are valid.
            unsafe {
                let extent = clang_getCursorExtent(cursor);
                let start = clang_getRangeStart(extent);
                let ((file, from), (_, to)) =
                    (position(start), position(clang_getRangeEnd(extent)));
                if cursor.kind == CXCursor_MacroExpansion {
                    macro_ends.insert((file, from), to);
                }
                if clang_isDeclaration(cursor.kind) == 0 {
                    continue;
                }
                // If a declaration ends in a macro's argument, `to` is where the macro begins.
                let to = macro_ends.get(&(file, to)).copied().unwrap_or(to);
                let outline =
                    outlines.entry(text(clang_getFileName(file))).or_insert_with(|| Outline {
                        text: self.contents(file).to_vec(),
                        is_system: clang_Location_isInSystemHeader(start) != 0,
                        ..Outline::default()
                    });
                let is_function = cursor.kind == CXCursor_FunctionDecl;
                let ranges = if is_function { &mut outline.functions } else { &mut outline.others };
                ranges.push(from as usize..to as usize);
            }
        }
        outlines
    }

    /// # Safety
    ///
    /// `file` must be null, or a file of this unit.
    unsafe fn contents(&self, file: CXFile) -> &[u8] {
        let mut len = 0;
        // SAFETY: the unit owns the text, and `len` is its length.
        unsafe {
            let start = (!file.is_null()).then(|| clang_getFileContents(self.unit, file, &mut len));
            start.map_or(&[], |start| slice(start.cast(), len))
        }
    }

    /// The functions that `is_wanted` accepts. It is given the path of a file and a function's name.
    pub(super) fn functions(
        &self,
        mut is_wanted: impl FnMut(&str, &str) -> bool,
    ) -> Result<Vec<Function>, Error> {
        let cursors = self.cursors().into_iter().filter(|own| own.kind == CXCursor_FunctionDecl);
        // SAFETY: the unit is alive, so its cursors and their types are valid. Each index is in range.
        unsafe {
            let describe = |cursor| {
                let name = text(clang_getCursorSpelling(cursor));
                let file = text(clang_getFileName(position(clang_getCursorLocation(cursor)).0));
                let is_defined = clang_Cursor_isNull(clang_getCursorDefinition(cursor)) == 0;
                if is_defined || !is_wanted(&file, &name) {
                    return None;
                }
                let parameter = |index| {
                    let cursor = clang_Cursor_getArgument(cursor, index as _);
                    (text(clang_getCursorSpelling(cursor)), spelling(clang_getCursorType(cursor)))
                };
                let (output, own) =
                    (clang_getCursorResultType(cursor), clang_getCursorType(cursor));
                if clang_getFunctionTypeCallingConv(own) != CXCallingConv_C {
                    return Some(Err(Error::input(format!(
                        "`{name}` does not have C's calling convention; leave it out with `Headers::skip_functions`"
                    ))));
                }
                let is_void = clang_getCanonicalType(output).kind == CXType_Void;
                // `void f()` counts as variadic in old C, and means `void f(void)` in a header.
                let count = clang_Cursor_getNumArguments(cursor);
                Some(Ok(Function {
                    name,
                    symbol: text(clang_Cursor_getMangling(cursor)),
                    output: (!is_void).then(|| text(clang_getTypeSpelling(output))),
                    parameters: (0..count).map(parameter).collect(),
                    is_variadic: count > 0 && clang_isFunctionTypeVariadic(own) != 0,
                }))
            };
            cursors.filter_map(describe).collect()
        }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: nothing that borrows from the unit outlives a method. Disposing of null does nothing.
        unsafe {
            clang_disposeTranslationUnit(self.unit);
            clang_disposeIndex(self.index);
        }
    }
}

/// # Safety
///
/// `string` must come from libclang, and must not be used again.
unsafe fn text(string: CXString) -> String {
    // SAFETY: the pointer is null or a C string, and is valid until the string is freed.
    unsafe {
        let pointer = clang_getCString(string);
        let borrowed = (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_string_lossy());
        let owned = borrowed.unwrap_or_default().into_owned();
        clang_disposeString(string);
        owned
    }
}

/// The type of a parameter, in a form that is valid outside its function. `double a[n]` names another
/// parameter, so it becomes the pointer that it stands for.
///
/// # Safety
///
/// The unit of `parameter` must be alive.
unsafe fn spelling(parameter: CXType) -> String {
    // SAFETY: the caller vouches for the unit, which owns both types.
    unsafe {
        match clang_getArrayElementType(parameter) {
            _ if parameter.kind != CXType_VariableArray => text(clang_getTypeSpelling(parameter)),
            element if element.kind == CXType_VariableArray => spelling(element),
            element => text(clang_getTypeSpelling(element)) + " *",
        }
    }
}

/// The file and the offset in it. For the result of a macro, they are those of its use.
///
/// # Safety
///
/// The unit of `location` must be alive.
unsafe fn position(location: CXSourceLocation) -> (CXFile, c_uint) {
    let (mut file, mut offset) = (null_mut(), 0);
    // SAFETY: the two results go to valid places, and the others may be null.
    unsafe { clang_getExpansionLocation(location, &mut file, null_mut(), null_mut(), &mut offset) };
    (file, offset)
}

/// # Safety
///
/// `start` must be null, or lead to `len` items that outlive the result.
unsafe fn slice<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}
