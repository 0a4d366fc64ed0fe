// Keeps 80 MiB alive, and makes garbage beside it. It leaves the heap's size to the JVM.
public class Heap {
  public static void main(String[] arguments) {
    long[][] kept = new long[1280][];
    long sum = 0;
    for (int i = 0; i < kept.length * 8; i++) {
      long[] block = new long[8192];
      block[i % block.length] = i;
      if (i % 8 == 0) kept[i / 8] = block;
      sum += block[i % block.length];
    }
    System.out.println(sum + kept.length);
  }
}
