fn main() {
    // The scenario library and the source of the `flink-stream` job are compiled in.
    println!("cargo::rerun-if-changed=../scenarios");
    println!("cargo::rerun-if-changed=../examples/flink-stream/src/main");
}
