use super::*;
use crate::graph::Manifest;

/// `line` has a crate's name, its version and its features.
fn built(line: &str) -> Crate {
    let mut words = line.split(' ').map(str::to_owned);
    Crate {
        is_for_host: false,
        is_for_target: true,
        name: words.next().unwrap(),
        version: words.next().unwrap().parse().unwrap(),
        features: words.collect(),
        route: vec!["app".to_owned()],
        manifest: Manifest::default(),
    }
}

fn with_table(line: &str, table: &str) -> Crate {
    let own = built(line);
    let features = own.features.iter().cloned().chain(["off".to_owned()]).collect();
    Crate {
        manifest: Manifest {
            table: toml::from_str(table).unwrap(),
            features: Some(features),
            links: None,
        },
        ..own
    }
}

/// The wishes of `crates` as text, or the error.
fn wishes(crates: &[Crate], from_project: &str) -> String {
    let needs = Needs::of(crates, &toml::from_str(from_project).unwrap());
    let describe = |(library, wish): (Library, Wish)| {
        let version = wish.bounds().map(|bounds| format!("@{bounds}")).unwrap_or_default();
        let archives = if wish.is_static { "+static" } else { "" };
        format!(
            "{library}{version}{archives}{}",
            if wish.cuda == Some(true) { "+cuda" } else { "" }
        )
    };
    match needs.and_then(|needs| needs.wishes(&Wishes::new())) {
        Ok(wishes) => wishes.into_iter().map(describe).collect::<Vec<_>>().join(" "),
        Err(error) => crate::error::describe(&error),
    }
}

#[test]
fn every_entry_is_valid() {
    for (name, rule) in known_crates().unwrap() {
        rule.check().context(name).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn needs_follow_features_and_versions() {
    for (line, expected) in [
        ("cudarc 0.19.10 driver cuda-11080", ""),
        ("cudarc 0.19.10 driver nvrtc cuda-12060 cuda-12090", "cuda@12.9 nvrtc"),
        ("cudarc 0.19.3 cublaslt cudnn cudnn-09021", "cublas cuda@<=13.1 cudnn@9"),
        ("cudarc 0.20.0 curand static-linking", "cuda curand+static"),
        ("cutile-compiler 0.5.0", "cuda@>=13.3 tileiras"),
        ("ort-sys 2.0.0-rc.10", "onnxruntime@>=1.22"),
        ("ort-sys 2.0.0-rc.15 api-17 api-18 cuda", "onnxruntime@>=1.18+cuda"),
        ("torch-sys 0.26.0", "libtorch@2.13"),
        ("torch-sys 0.28.0 doc-only", ""),
        ("llama-cpp-sys-2 0.1.161 cuda", "cmake@>=3.18 cublas+static cuda nvcc"),
        ("llama-cpp-sys-2 0.1.161 cuda dynamic-link", "cmake@>=3.18 cublas nvcc"),
        ("intel-mkl-src 0.8.1", "mkl+static"),
        ("intel-mkl-src 0.8.1 mkl-dynamic-lp64-seq", "mkl"),
        ("openblas-src 0.10.16", ""),
        ("unknown-sys 1.0.0 cuda openblas vulkan", "cuda openblas"),
        ("unknown 1.0.0 cuda", ""),
    ] {
        assert_eq!(wishes(&[built(line)], ""), expected, "{line}");
    }
}

#[test]
fn a_links_key_names_a_library_unless_the_crate_has_its_own_copy() {
    for (line, links, expected) in [
        ("a 1.0.0", "cudart", "cuda"),
        ("a 1.0.0", "nvidia-ml", "cuda"),
        ("a 1.0.0", "dnnl", "onednn"),
        ("a 1.0.0 vendored", "dnnl", ""),
        ("a-src 1.0.0", "dnnl", ""),
        ("a 1.0.0 mkl try-cuda cuda-driver", "other", "mkl"),
    ] {
        let mut own = built(line);
        own.manifest.links = Some(links.to_owned());
        assert_eq!(wishes(&[own], ""), expected, "{line} {links}");
    }
}

#[test]
fn an_earlier_source_replaces_a_later_one() {
    let table = "libraries.mkl = 2026\n[[when]]\nfeatures = ['off']\nlibraries.cuda = '*'";
    let own = [with_table("torch-sys 0.28.0", table)];
    assert_eq!(wishes(&own, ""), "mkl@2026");
    assert_eq!(wishes(&own, "[torch-sys.libraries]\n'conda:fftw' = '*'"), "conda:fftw");
}

#[test]
fn a_wrong_table_names_its_crate() {
    for (table, cause) in [
        ("libraries.cuba = '*'", "did you mean `cuda`"),
        ("library.cuda = '*'", "unknown field `library`"),
        ("libraries.'pypi:six' = '*'", "only a project's rigup.toml"),
        ("when = [{ features = ['gpu'] }]", "no feature `gpu`"),
        ("when = [{ features = ['off'], libraries.mkl = 'new' }]", "not a version"),
        ("when = [{ os = ['mac'] }]", "`macos`"),
        ("env.RUSTC_WRAPPER = 'x'", "steers Cargo"),
        ("env.A = '${cuda.bin}'", "stands for nothing"),
    ] {
        let error = wishes(&[with_table("mine 1.2.3", table)], "");
        assert!(error.contains("mine 1.2.3") && error.contains(cause), "{error}");
    }
}

#[test]
fn crates_that_disagree_are_both_named() {
    let crates = [built("cudarc 0.19.10 nvrtc cuda-12090"), built("cuda-bindings 0.5.0")];
    let error = wishes(&crates, "");
    let both = "cudarc 0.19.10 (feature `cuda-12090`) needs cuda 12.9, and cuda-bindings 0.5.0 needs cuda >=13";
    assert!(error.starts_with(both), "{error}");

    let needs = Needs::of(&crates, &Rules::new()).unwrap();
    let listed = Wishes::from([(Library::CUDA, Wish::of_version("13.0"))]);
    assert_eq!(needs.wishes(&listed).unwrap()[&Library::CUDA].bounds(), None);
    assert!(needs.overruled(&listed).concat().contains("although cudarc 0.19.10"));

    let crates = [
        with_table("a 1.0.0", "env.MODE_OF_A = '1'"),
        with_table("b 1.0.0", "env.MODE_OF_A = '2'"),
    ];
    let error =
        Needs::of(&crates, &Rules::new()).unwrap().variables(&Variables::new()).unwrap_err();
    assert!(error.to_string().starts_with("a 1.0.0 and b 1.0.0 give MODE_OF_A"), "{error}");
}
