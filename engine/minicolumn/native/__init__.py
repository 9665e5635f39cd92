"""What all kernels share: SIMD, roaring decoding, the top-k heap, threads and compiling."""
