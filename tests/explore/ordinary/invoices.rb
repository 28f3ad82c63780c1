# frozen_string_literal: true

# Has the agent download a month's invoices on /v1, saves them, and books the month in a log
# on the Computer.

require "digest"
require "json"
require "logger"
require "net/http"
require "securerandom"
require "sqlite3"
require "time"

HOME = ENV.fetch("MOCK_COMPUTER_SCRATCH")
LOG = Logger.new($stderr, progname: "invoices")

module Pine
  class Error < StandardError; end
  class Interrupted < Error; end

  class ApiError < Error
    attr_reader :status, :problem, :retry_after

    def initialize(response)
      @status = response.code.to_i
      @retry_after = response["Retry-After"].to_f
      if response.content_type == "application/problem+json"
        @problem = JSON.parse(response.body)["type"].delete_prefix("/errors/")
      end
      super("HTTP #{status} #{problem || response.message}")
    end

    def transient? = status >= 500 || [408, 429].include?(status)
  end

  class Client
    MAX_ATTEMPTS = 5
    # Net::HTTP accepts a body that was cut short, which then fails to parse.
    NETWORK_ERRORS = [IOError, SystemCallError, SocketError, Timeout::Error, Net::HTTPBadResponse,
                      JSON::ParserError].freeze

    def initialize(url, token)
      @url = url
      @headers = { "X-Pine-Auth" => token, "Content-Type" => "application/json" }
    end

    # Sends one request. Returns the body, or yields the response before its body is read.
    def request(method, path, body = nil, headers = {})
      uri = URI(@url + path)
      options = { use_ssl: uri.scheme == "https", open_timeout: 2, read_timeout: 2, max_retries: 0 }
      message = Net::HTTP.const_get(method.capitalize).new(uri, @headers.merge(headers))
      Net::HTTP.start(uri.hostname, uri.port, options) do |http|
        http.request(message, body&.to_json) do |response|
          raise ApiError, response unless response.is_a?(Net::HTTPSuccess)

          return block_given? ? yield(response) : response.body
        end
      end
    rescue *NETWORK_ERRORS => e
      raise Interrupted, "#{e.class}: #{e.message}"
    end

    def get(path) = JSON.parse(request(:get, path))

    def stream(method, path, body = nil, headers = {})
      request(method, path, body, headers) do |response|
        buffer = "".b
        response.read_body do |chunk|
          buffer << chunk
          while (frame = buffer.slice!(/\A.*?\n\n/m))
            data = frame.scan(/^data: ?(.*)$/).join("\n")
            yield JSON.parse(data) unless data.empty?
          end
        end
      rescue Net::ReadTimeout
        :quiet
      end
    end

    # Sends a request that is safe to repeat. The problems in `done_if` count as success.
    def call(method, path, body = nil, done_if: [])
      retrying("#{method.upcase} #{path}") do
        text = request(method, path, body)
        text && JSON.parse(text)
      rescue ApiError => e
        raise unless done_if.include?(e.problem)
      end
    end

    def retrying(what)
      attempt = 0
      begin
        yield attempt += 1
      rescue ApiError, Interrupted, JSON::ParserError => e
        back_off(what, e, attempt)
        retry
      end
    end

    def back_off(what, error, attempt)
      raise error if error.is_a?(ApiError) && !error.transient?
      raise error if attempt >= MAX_ATTEMPTS

      delay = 0.05 * (2**(attempt - 1)) * rand(1.0..1.5)
      delay += error.retry_after if error.is_a?(ApiError)
      LOG.warn("#{what}: #{error.message}; attempt #{attempt + 1} in #{delay.round(2)} s")
      sleep delay
    end
  end
end

class InvoiceImport
  MONTH = "2025-03"
  GOAL = "[scenario:download] Sign in with $PORTAL_KEY and download Müller & Söhne's invoices."
  SECRETS = { PORTAL_KEY: ENV.fetch("PORTAL_KEY", "fake-portal-key") }.freeze
  TURN_SECONDS = 600
  COMMAND_SECONDS = 2

  def initialize(pine, db)
    @pine = pine
    @db = db
    @session = "invoices-#{SecureRandom.hex(4)}"
    @base = "/v1/sessions/#{@session}"
    @cursor = 0
    @turns = 0
  end

  def run
    @pine.call(:post, "/sessions", { name: @session }, done_if: %w[session-name-taken])
    fetch_invoices
    save_files
    book_month
  ensure
    @pine.call(:delete, "/sessions/#{@session}?clean=true", done_if: %w[session-not-found])
  end

  private

  def fetch_invoices
    result = turn(goal: GOAL, secrets: SECRETS)
    if result["terminal_reason"] == "coordinator_restarted"
      LOG.warn("the Computer's services restarted; starting over")
      result = turn(goal: GOAL, secrets: SECRETS)
    end
    raise Pine::Error, "the agent failed: #{result["summary"]}" unless result["status"] == "ok"

    puts result["summary"]
  end

  def turn(body)
    @pine.retrying("run") do |attempt|
      next if attempt > 1 && @pine.get("#{@base}/agent/turns")["turns"].size > @turns

      @pine.request(:post, "#{@base}/agent/run", body)
    end
    @turns += 1
    deadline = Time.now + TURN_SECONDS
    while (event = next_stop(deadline))["type"] == "needs_input"
      answer = { request_id: event["payload"]["request_id"], answer: "Only #{MONTH}, please." }
      @pine.call(:post, "#{@base}/agent/answer", answer, done_if: %w[no-pending-request no-active-task])
    end
    event["payload"]
  end

  # Records events up to the next question or result, and returns that event.
  def next_stop(deadline)
    failures = 0
    while Time.now < deadline
      begin
        headers = @cursor.zero? ? {} : { "Last-Event-ID" => @cursor.to_s }
        ending = @pine.stream(:get, "#{@base}/agent/events", nil, headers) do |event|
          next if event["event_id"] <= @cursor

          record(event)
          failures = 0
          return event if %w[needs_input result].include?(event["type"])
        end
        raise Pine::Interrupted, "the stream ended early" unless ending == :quiet
      rescue Pine::Error => e
        @pine.back_off("events", e, failures += 1)
      end
    end
    raise Pine::Error, "the turn took too long"
  end

  def record(event)
    @db.execute("INSERT INTO events VALUES (?, ?, ?, ?)",
                [event["event_id"], event["type"], event["payload"].to_json, Time.now.iso8601(3)])
    @cursor = event["event_id"]
  end

  def save_files
    @pine.call(:get, "#{@base}/artifacts")["artifacts"].reverse_each do |artifact|
      next if artifact["created_by"] == "upload"

      name = File.basename(artifact["filename"])
      @pine.retrying(name) do
        bytes = @pine.request(:get, "#{@base}/artifacts/#{artifact["id"]}")
        raise Pine::Interrupted, "bad checksum" if Digest::SHA256.hexdigest(bytes) != artifact["sha256"]

        File.binwrite(File.join(HOME, name), bytes)
      end
      puts "Saved #{name}"
    end
  end

  # A command whose response was lost may have run, so look for its effect before sending it again.
  def book_month
    @pine.retrying("exec") do |attempt|
      next if attempt > 1 && booked?

      shell("echo #{MONTH} >> booked.log")
    end
    puts "Booked #{MONTH}"
  end

  def booked?
    deadline = Time.now + COMMAND_SECONDS
    loop do
      overdue = Time.now > deadline
      entries = @pine.get("#{@base}/files/list?pattern=booked.log")["entries"]
      return entries.any? if entries.any? || overdue

      sleep 0.5
    end
  end

  def shell(command)
    body = { command: command, timeout_ms: COMMAND_SECONDS * 1000 }
    @pine.stream(:post, "/sessions/#{@session}/exec", body) do |event|
      return if event["type"] == "execution_complete"
      raise Pine::Error, "the command failed: #{event["error"]["evalue"]}" if event["type"] == "error"
    end
    raise Pine::Interrupted, "the command's output ended early"
  rescue Pine::ApiError => e
    raise unless e.problem == "terminal-lost"

    @pine.request(:post, "/sessions/#{@session}/terminal/recreate", {})
    raise Pine::Interrupted, "the shell was lost"
  end
end

db = SQLite3::Database.new(File.join(HOME, "invoices.sqlite3"))
db.execute_batch(<<~SQL)
  CREATE TABLE IF NOT EXISTS imports (month TEXT, status TEXT, error TEXT, updated_at TEXT);
  CREATE TABLE IF NOT EXISTS events (event_id INTEGER, type TEXT, payload TEXT, created_at TEXT);
SQL
pine = Pine::Client.new(ENV.fetch("MOCK_COMPUTER_URL"), ENV.fetch("MOCK_COMPUTER_TOKEN"))
begin
  InvoiceImport.new(pine, db).run
rescue StandardError => e
  failure = e.message
  LOG.error("the import failed: #{failure}")
end
db.execute("INSERT INTO imports VALUES (?, ?, ?, ?)",
           [InvoiceImport::MONTH, failure ? "failed" : "imported", failure, Time.now.iso8601])
exit(failure ? 1 : 0)
