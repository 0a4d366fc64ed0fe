// One stage of a pipeline: it takes so many MiB, and holds them for $HOLD seconds.
public class Stage {
  static byte[][] kept;

  public static void main(String[] arguments) throws InterruptedException {
    kept = new byte[Integer.parseInt(arguments[0])][1 << 20];
    Thread.sleep((long) (Double.parseDouble(System.getenv("HOLD")) * 1000));
  }
}
