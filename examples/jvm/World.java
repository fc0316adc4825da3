import java.nio.ByteBuffer;

/** One rank of a world. A JVM may hold several, and join and leave for as long as it lives. */
final class World implements AutoCloseable {
    static {
        System.loadLibrary("world");
    }

    private final long handle;

    /** Waits for all members. The argument is a ticket, or an address as in TUTTI_JOIN. */
    World(String where) {
        handle = join(where);
    }

    int rank() {
        return rank(handle);
    }

    int size() {
        return size(handle);
    }

    /** Replaces the doubles of a direct buffer, in native byte order, by their sums over all ranks. */
    void sum(ByteBuffer doubles) {
        sum(handle, doubles);
    }

    @Override
    public void close() {
        leave(handle);
    }

    private static native long join(String where);

    private static native int rank(long handle);

    private static native int size(long handle);

    private static native void sum(long handle, ByteBuffer doubles);

    private static native void leave(long handle);
}
